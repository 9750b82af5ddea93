// glibc 2.29 gave these new versions, which RHEL 8 lacks. The old ones return the same numbers.
// Nothing else in the extensions needs a recent glibc or libstdc++.
#ifdef __x86_64__
__asm__(".symver exp, exp@GLIBC_2.2.5");
__asm__(".symver log, log@GLIBC_2.2.5");
#endif
