// The commonly used CUDART_ constants.
#pragma once

#define CUDART_INF_F __int_as_float(0x7f800000)
#define CUDART_NAN_F __int_as_float(0x7fffffff)
#define CUDART_MAX_NORMAL_F FLT_MAX
#define CUDART_ZERO_F 0.0f
#define CUDART_ONE_F 1.0f
#define CUDART_PI_F float(M_PI)
#define CUDART_PIO2_F float(M_PI_2)
#define CUDART_PIO4_F float(M_PI_4)
#define CUDART_SQRT_TWO_F float(M_SQRT2)
#define CUDART_SQRT_HALF_F float(M_SQRT1_2)
#define CUDART_LN2_F float(M_LN2)
#define CUDART_L2E_F float(M_LOG2E)
#define CUDART_INF double(CUDART_INF_F)
#define CUDART_NAN double(CUDART_NAN_F)
#define CUDART_PI M_PI
#define CUDART_PIO2 M_PI_2
#define CUDART_SQRT_TWO M_SQRT2
#define CUDART_LN2 M_LN2
