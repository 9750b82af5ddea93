// Stands in front of glibc's header of this name, which <math.h> includes once for each precision.
//
// glibc 2.41 added sinpi and cospi, and 2.42 rsqrt. They are `noexcept`, and so clash with CUDA's
// own declarations. Kernels only ever call CUDA's, so glibc's get other names. Undefining
// _GNU_SOURCE would hide them too, but <mutex> does not compile without it.
#pragma GCC system_header

#define cospi(x) glibc_cospi(x)
#define cospif(x) glibc_cospif(x)
#define rsqrt(x) glibc_rsqrt(x)
#define rsqrtf(x) glibc_rsqrtf(x)
#define sinpi(x) glibc_sinpi(x)
#define sinpif(x) glibc_sinpif(x)

#include_next <bits/mathcalls.h>

#undef cospi
#undef cospif
#undef rsqrt
#undef rsqrtf
#undef sinpi
#undef sinpif
