"""Which builds of the engine this CPU can run."""

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && __builtin_cpu_supports("avx512f") \
        && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") \
        && __builtin_cpu_supports("avx512vl"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX512


def supported_builds() -> list[str]:
    """The builds that run here, fastest first."""
    runs = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return [build for build in runs if runs[build]]
