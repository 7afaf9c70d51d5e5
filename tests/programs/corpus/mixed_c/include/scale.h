#ifndef SCALE_H
#define SCALE_H
#ifdef __cplusplus
extern "C" {
#endif
struct Line { float slope, intercept; };
void scale(float *x, int n, struct Line line);
#ifdef __cplusplus
}
#endif
#endif
