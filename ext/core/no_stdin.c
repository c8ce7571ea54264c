// Debian's static Jansson refers to `stdin` in a way that a shared object cannot, from a function
// that we never call. ext.mk points that reference here.
void *no_stdin __asm__("__wrap_stdin");
