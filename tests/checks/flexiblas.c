/* A stand-in for FlexiBLAS. It loads a backend as the real one does, and does no arithmetic. */
#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#ifndef BACKEND
__attribute__((constructor)) static void load(void) {
    dlopen(getenv("STAND_IN_FALLBACK"), RTLD_NOW | RTLD_LOCAL);
    dlopen(getenv("STAND_IN_BACKEND"), RTLD_NOW | RTLD_LOCAL);
}
int flexiblas_current_backend(char *name, size_t size) {
    strncpy(name, getenv("FLEXIBLAS"), size);
    for (char *letter = name; *letter; letter++) *letter = toupper(*letter);
    return strlen(name);
}
/* The real one has this alias too, and says 1 for a backend that it cannot ask. */
int openblas_get_num_threads(void) { return 1; }
#elif BACKEND == 1 /* a stand-in for OpenBLAS */
const char *openblas_get_config(void) { return "OpenBLAS 0.3.28 DYNAMIC_ARCH"; }
const char *openblas_get_corename(void) { return getenv("STAND_IN_KERNEL"); }
int openblas_get_parallel(void) { return 1; }
int openblas_get_num_threads(void) { return atoi(getenv("STAND_IN_THREADS")); }
#endif

void cblas_sgemm(void) {}
