// A linked list and a struct with a string inside, in managed memory.
#include <stdio.h>
#include <string.h>

struct Node { int value; char *name; Node *next; };

__global__ void visit(Node *head, Node **largest) {
    *largest = head;
    for (Node *node = head; node; node = node->next) {
        node->name[0] -= 'a' - 'A';
        node->value *= node->value;
        if (node->value > (*largest)->value) *largest = node;
    }
    printf("the device starts at %s\n", head->name);
}

int main() {
    const char *names[] = {"iron", "copper", "tin", "zinc"};
    int values[] = {3, -9, 4, 7};
    Node *head = NULL, **largest;
    for (int i = 0; i < 4; i++) {
        Node *node;
        cudaMallocManaged(&node, sizeof(Node));
        cudaMallocManaged(&node->name, strlen(names[i]) + 1);
        strcpy(node->name, names[i]);
        node->value = values[i];
        node->next = head;
        head = node;
    }
    cudaMallocManaged(&largest, sizeof(Node *));
    visit<<<1, 1>>>(head, largest);
    cudaDeviceSynchronize();
    printf("largest: %s\n", (*largest)->name);
    while (head) {
        Node *next = head->next;
        printf("%s %d\n", head->name, head->value);
        cudaFree(head->name);
        cudaFree(head);
        head = next;
    }
    cudaFree(largest);
}
