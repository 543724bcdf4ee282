/* A program to count, in either width. Its functions in assembly have known lengths. */

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef TURNS
#define TURNS 1000000
#endif

#ifdef __aarch64__
#define FUNCTION(name, body) \
	__asm__(".text; .global " #name "; .type " #name ", %function; " #name ": " body "; .size " #name ", . - " #name)
#define SPIN "1: subs x0, x0, #1; b.ne 1b; ret"
#define TOUCH "1: nop; str x1, [x0]; add x0, x0, #4096; subs x1, x1, #1; b.ne 1b; ret"
#define OUTER "str x30, [sp, #-16]!; bl spin; ldr x30, [sp], #16; mov x0, #10; b spin"
#else
#define FUNCTION(name, body) \
	__asm__(".text; .global " #name "; .type " #name ", %function; .thumb_func; " #name ": " body "; .size " #name ", . - " #name)
#define SPIN "1: subs r0, #1; bne 1b; bx lr"
#define TOUCH "1: nop; str r1, [r0]; add r0, #4096; subs r1, #1; bne 1b; bx lr"
#define OUTER "push {r4, lr}; bl spin; pop {r4, lr}; movs r0, #10; b spin"
#endif

/* 2 * turns + 1 instructions. */
void spin(long turns);
FUNCTION(spin, SPIN);
/* 5 * pages + 1, with a page fault in the middle of each turn. */
void touch(char *fresh, long pages);
FUNCTION(touch, TOUCH);
/* 5 of its own, a call of spin(turns), and a tail call of spin(10). */
void outer(long turns);
FUNCTION(outer, OUTER);

static jmp_buf back;

__attribute__((noipa)) void escape(void)
{
	longjmp(back, 1);
}

__attribute__((noipa)) void never(void)
{
	abort();
}

/* Long enough for the threads to take turns in the middle of it. */
static void *work(void *unused)
{
	outer(5 * TURNS);
	return unused;
}

int main(int count, char **arguments)
{
	pthread_t threads[2];

	if (count > 1) {
		work(NULL);
		return 0;
	}
	touch(mmap(NULL, 100 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 100);
	for (volatile int i = 0; i < 3; i++)
		if (!setjmp(back))
			escape();
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	if (!fork())
		_exit(execl(arguments[0], arguments[0], "child", NULL));
	work(NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	wait(&count);
	return count != 0;
}
