/* A user's program for `pmuboot exec`, in either width. SUBJECT in its environment says what it does. */

#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
#define READ_CYCLES "mrs %0, pmccntr_el0"
#define READ_CYCLES_AGAIN "mrs %1, pmccntr_el0"
#define SET_CYCLE_FILTER "msr pmccfiltr_el0, %0"
#else
#define READ_CYCLES "mrc p15, 0, %0, c9, c13, 0"
#define READ_CYCLES_AGAIN "mrc p15, 0, %1, c9, c13, 0"
#define SET_CYCLE_FILTER "mov r0, #31; mcr p15, 0, r0, c9, c12, 5; isb; mcr p15, 0, %0, c9, c13, 1"
#endif

extern char **environ;
/* In a library of the test's, if the program is linked with one. */
extern int answer(void) __attribute__((weak));

/* Two instructions a turn, and the second read. */
static unsigned long loop(unsigned long turns)
{
	unsigned long before, after;

	__asm__ volatile(READ_CYCLES "; 1: subs %2, %2, #1; bne 1b; " READ_CYCLES_AGAIN
			 : "=&r"(before), "=&r"(after), "+r"(turns) : : "cc");
	return after - before;
}

static void print_hex(const char *label, const void *bytes, size_t length)
{
	printf("%s=", label);
	for (size_t i = 0; i < length; i++)
		printf("%02x", ((const unsigned char *)bytes)[i]);
	printf("\n");
}

static void print_stream(const char *label, FILE *stream)
{
	char bytes[512];

	print_hex(label, bytes, stream ? fread(bytes, 1, sizeof bytes, stream) : 0);
}

static void *leave(void *result)
{
	pthread_exit(result);
}

static void counts(void)
{
	printf("short=%lu\n", loop(100000));
	printf("long=%lu\n", loop(10000000));
	__asm__ volatile(SET_CYCLE_FILTER "; isb" : : "r"(1ul << 31) : "r0");
	printf("long_in_user_mode=%lu\n", loop(10000000));
}

static void surroundings(int count, char **arguments)
{
	char random[8], folder[4096];
	pthread_t thread;
	void *result = NULL;

	for (int i = 0; i < count; i++)
		print_hex("argument", arguments[i], strlen(arguments[i]));
	for (char **variable = environ; *variable; variable++)
		printf("variable=%s\n", *variable);
	printf("user=%d %d %d\n", getuid(), getgid(), setuid(0));
	printf("folder=%s\n", getcwd(folder, sizeof folder));
	printf("platform=%s\n", (char *)getauxval(AT_PLATFORM));
	print_stream("copied", fopen("data/inner/file", "r"));
	print_stream("not_copied", fopen("other", "r"));
	printf("can_write=%d\n", !!fopen("/dev/stdout", "w"));
	print_hex("random", random, getrandom(random, sizeof random, 0));
	print_hex("random", random, fread(random, 1, sizeof random, fopen("/dev/urandom", "r")));
	print_hex("random", (void *)getauxval(AT_RANDOM), 16);
	printf("chance=%ld %p\n", (long)time(NULL), (void *)random);
	pthread_create(&thread, NULL, leave, "ended");
	pthread_join(thread, &result);
	printf("thread=%s\nanswer=%d\n", (char *)result, answer ? answer() : 0);
}

static int echoes(int from, int to)
{
	char byte;

	return write(from, "\n", 1) == 1 && read(to, &byte, 1) == 1;
}

/* What test suites expect of any machine. */
static void services(void)
{
	struct addrinfo wanted = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM }, *self;
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0), master, terminal;
	char name[64];

	printf("own_name=%d\n", !gethostname(name, sizeof name) && !getaddrinfo(name, "0", &wanted, &self));
	printf("localhost=%d\n", !getaddrinfo("localhost", "0", &wanted, &self) &&
	       !bind(server, self->ai_addr, self->ai_addrlen) && !listen(server, 1) &&
	       !getsockname(server, self->ai_addr, &self->ai_addrlen) &&
	       !connect(client, self->ai_addr, self->ai_addrlen) && echoes(client, accept(server, NULL, NULL)));
	printf("terminal=%d\n", !openpty(&master, &terminal, NULL, NULL, NULL) && echoes(master, terminal));
}

static void features(void)
{
#ifdef __aarch64__
	unsigned long isar0;

	__asm__("mrs %0, id_aa64isar0_el1" : "=r"(isar0));
	printf("isar0=%lx\nhwcap=%lx\n", isar0, getauxval(AT_HWCAP));
#else
	printf("hwcap2=%lx\n", getauxval(AT_HWCAP2));
#endif
}

static void writes(void)
{
	const char *paths[] = { "results/new/file", "results/changed", "lost", "/tmp/lost" };

	mkdir("results/new", 0777);
	for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
		fputs("written", fopen(paths[i], "w"));
	printf("linked=%d\n", !symlink("new/file", "results/link"));
	print_stream("kept", fopen("results/kept", "r"));
}

/* Each argument is a file to print, or a program to run. */
static void uses(char **arguments)
{
	while (*++arguments) {
		fflush(stdout);
		if (!fork()) {
			execl(*arguments, *arguments, NULL);
			print_stream("file", fopen(*arguments, "r"));
			exit(0);
		}
		wait(NULL);
	}
}

int main(int count, char **arguments)
{
	const char *subject = getenv("SUBJECT") ?: "";

	if (strstr(subject, "counts"))
		counts();
	surroundings(count, arguments);
	if (strstr(subject, "services"))
		services();
	if (strstr(subject, "features"))
		features();
	if (strstr(subject, "writes"))
		writes();
	if (strstr(subject, "uses"))
		uses(arguments);
	fflush(stdout);
	if (strstr(subject, "epoll")) {
		struct epoll_event event = { .events = EPOLLIN };
		int set = epoll_create(1);

		if (epoll_ctl(set, EPOLL_CTL_ADD, 0, &event) || epoll_wait(set, &event, 1, -1) != 1)
			return 1;
	}
	if (strstr(subject, "glance") && !poll(&(struct pollfd){ .events = POLLIN }, 1, 100))
		return puts("input=none") < 0;
	if (strstr(subject, "input"))
		print_stream("input", stdin);
	if (strstr(subject, "noise")) {
		static char noise[256 * 300];

		for (size_t i = 0; i < sizeof noise; i++)
			noise[i] = i;
		fwrite(noise, 1, sizeof noise, stderr);
	}
	return atoi(getenv("STATUS") ?: "0");
}
