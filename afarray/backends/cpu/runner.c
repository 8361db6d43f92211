/* Runs a kernel's tasks on a pool of threads. Unlike OpenMP's, the pool survives fork and is one
   for all calling threads: a caller that finds it busy works alone.

   HEADER is the size of a Python object's header, which an ndarray's data pointer and a tuple's
   length follow. ITEMS is where a tuple's items begin. */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

#define FIELD(type, object, offset) ((type*)((char*)(object) + (offset)))
#define DATA(array) (*FIELD(void*, array, HEADER))
#define CLAIMS_PER_THREAD 8
#define SPINS 200 /* about 50 microseconds: long enough to bridge the kernels of one program */

typedef void (*Kernel)(void* const* arguments, int64_t begin, int64_t end);
typedef struct { Kernel kernel; int64_t tasks, threads; } Launch;
typedef struct { const Launch* launch; void* const* arguments; _Atomic int64_t next; } Job;

static struct {
    pthread_mutex_t owner; /* held by the caller whose job this is */
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    Job* job;
    _Atomic int64_t seats;  /* workers that the job still has room for */
    _Atomic int64_t active; /* workers inside the job */
    int64_t workers;
} pool;

static void reset(void) {
    pthread_mutex_init(&pool.owner, 0);
    pthread_mutex_init(&pool.lock, 0);
    pthread_cond_init(&pool.posted, 0);
    pthread_cond_init(&pool.finished, 0);
    pool.seats = pool.active = pool.workers = 0;
}

__attribute__((constructor)) static void start(void) {
    reset();
    pthread_atfork(0, 0, reset);
}

static void take_tasks(Job* job) {
    const int64_t tasks = job->launch->tasks;
    const int64_t claim = (tasks - 1) / (job->launch->threads * CLAIMS_PER_THREAD) + 1;
    for (int64_t begin; (begin = atomic_fetch_add(&job->next, claim)) < tasks;)
        job->launch->kernel(job->arguments, begin, begin + claim < tasks ? begin + claim : tasks);
}

static void* work(void* unused) {
    for (;;) {
        for (int spin = 0; spin < SPINS && !pool.seats; spin++) sched_yield();
        pthread_mutex_lock(&pool.lock);
        while (!pool.seats) pthread_cond_wait(&pool.posted, &pool.lock);
        pool.seats--;
        pool.active++;
        Job* job = pool.job;
        pthread_mutex_unlock(&pool.lock);

        take_tasks(job);

        pthread_mutex_lock(&pool.lock);
        if (!--pool.active) pthread_cond_signal(&pool.finished);
        pthread_mutex_unlock(&pool.lock);
    }
    return unused;
}

static void hire(int64_t wanted) {
    sigset_t all, previous; /* workers take no signals, so that Ctrl-C reaches Python */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    for (pthread_t thread; pool.workers < wanted; pool.workers++)
        if (pthread_create(&thread, &attributes, work, 0)) break;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &previous, 0);
}

static void share(const Launch* launch, void* const* arguments) {
    if (launch->threads < 2 || pthread_mutex_trylock(&pool.owner)) {
        launch->kernel(arguments, 0, launch->tasks);
        return;
    }
    if (pool.workers < launch->threads - 1) hire(launch->threads - 1);
    Job job = {launch, arguments, 0};
    pthread_mutex_lock(&pool.lock);
    pool.job = &job;
    pool.seats = launch->threads - 1;
    pthread_cond_broadcast(&pool.posted);
    pthread_mutex_unlock(&pool.lock);

    take_tasks(&job);

    for (int spin = 0; spin < SPINS && pool.active; spin++) sched_yield();
    pthread_mutex_lock(&pool.lock);
    pool.seats = 0;
    while (pool.active) pthread_cond_wait(&pool.finished, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
    pthread_mutex_unlock(&pool.owner);
}

/* `arrays` is a tuple of ndarrays, which the caller keeps alive. */
void af_launch(const Launch* launch, void* arrays) {
    const intptr_t count = *FIELD(intptr_t, arrays, HEADER);
    void* arguments[count];
    for (intptr_t n = 0; n < count; n++) arguments[n] = DATA(FIELD(void*, arrays, ITEMS)[n]);
    share(launch, arguments);
}

enum { STOP, LAUNCH, SWAP, COPY, INCREMENT, JUMP, JUMP_UNLESS_LESS, JUMP_UNLESS_TRUE };
#define WORK_BETWEEN_PAUSES 200000000 /* some hundredths of a second */
#define INSTRUCTION_WORK 50

/* Runs the instructions that machine.py writes, from `place`. Slot n holds the ndarray
   arrays[order[n]]. Returns the place to resume at, or -1 at the end. */
int64_t af_resume(void* instructions, void* arrays, void* order_array, int64_t place) {
    const int64_t* const code = DATA(instructions);
    int64_t* const order = DATA(order_array);
#define SLOT(n) DATA(FIELD(void*, arrays, ITEMS)[order[word[n]]])
#define INTEGER(n) (*(int64_t*)SLOT(n))
    for (int64_t work = 0; work < WORK_BETWEEN_PAUSES; work += INSTRUCTION_WORK) {
        const int64_t* const word = code + place;
        switch (word[0]) {
        case LAUNCH: {
            void* arguments[word[3]];
            for (int64_t n = 0; n < word[3]; n++) arguments[n] = SLOT(4 + n);
            share((const Launch*)word[1], arguments);
            work += word[2];
            place += 4 + word[3];
            break;
        }
        case SWAP: {
            const int64_t first = order[word[1]];
            order[word[1]] = order[word[2]];
            order[word[2]] = first;
            place += 3;
            break;
        }
        case COPY: INTEGER(1) = INTEGER(2); place += 3; break;
        case INCREMENT: INTEGER(1)++; place += 2; break;
        case JUMP: place = word[1]; break;
        case JUMP_UNLESS_LESS: place = INTEGER(1) < INTEGER(2) ? place + 4 : word[3]; break;
        case JUMP_UNLESS_TRUE: place = *(char*)SLOT(1) ? place + 3 : word[2]; break;
        default: return -1;
        }
    }
    return place;
}
