// Debian's static Jansson refers to `stdin` in a way that a shared object cannot, from a function
// that we never call. This takes that reference, and ext.mk makes it local like every other name.
void *no_stdin __asm__("stdin");
