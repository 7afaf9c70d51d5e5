#include<iostream>
#include<cstdlib>
#include<cmath>
#include<algorithm>
#include<cuda.h>
using namespace std;

__global__ void rowStats(int* a,int* lo,int* hi,float* norm,int cols){
	int r=threadIdx.x;
	int small=a[r*cols],large=small;
	float squares=0;
	for(int c=0;c<cols;c++){
		small=min(small,a[r*cols+c]);
		large=max(large,a[r*cols+c]);
		squares+=pow(abs(a[r*cols+c]),2);
	}
	lo[r]=small;hi[r]=large;norm[r]=sqrt(squares);
}

int main(){
	int rows,cols;
	cout<<"Enter rows and columns: ";
	cin>>rows>>cols;
	int a[rows][cols],lo[rows],hi[rows];
	float norm[rows];
	for(int i=0;i<rows;i++)
		for(int j=0;j<cols;j++)
			cin>>a[i][j];
	int *da,*dlo,*dhi;float *dnorm;
	cudaMalloc(&da,sizeof(a));cudaMalloc(&dlo,sizeof(lo));cudaMalloc(&dhi,sizeof(hi));cudaMalloc(&dnorm,sizeof(norm));
	cudaMemcpy(da,a,sizeof(a),cudaMemcpyHostToDevice);
	rowStats<<<1,min(rows,1024)>>>(da,dlo,dhi,dnorm,cols);
	cudaMemcpy(lo,dlo,sizeof(lo),cudaMemcpyDeviceToHost);
	cudaMemcpy(hi,dhi,sizeof(hi),cudaMemcpyDeviceToHost);
	cudaMemcpy(norm,dnorm,sizeof(norm),cudaMemcpyDeviceToHost);
	cout<<endl;
	for(int i=0;i<rows;i++)cout<<"Row "<<i<<": "<<lo[i]<<" to "<<hi[i]<<", norm "<<norm[i]<<"\n";
	cout<<"Largest: "<<*max_element(hi,hi+rows)<<", at least "<<max(norm[0],norm[1])<<endl;
}
