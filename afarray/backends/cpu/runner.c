/* The machine that runs the CPU's kernels and loops, as builtin functions of Python.

   A kernel's tasks go to a pool of threads. Unlike OpenMP's, the pool survives fork and is one for
   all calling threads: a caller that finds it busy works alone.

   Python runs signal handlers only when it is given the chance, so long work on the main thread
   stops to give it. If a handler raises, all threads drop that work; if not, nothing is lost. */

#pragma GCC optimize("O2") /* vectorising slows the short loops over a kernel's arguments */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define SPINS 200 /* about 50 microseconds: long enough to bridge the kernels of one program */
#define SECOND 1000000000
#define LISTENING_INTERVAL (SECOND / 10) /* long beside the 5 ms that getting the GIL may take */
#define WORK_WITH_GIL 100000 /* for less than this, giving up the GIL costs more than it gains */
#define WORK_BETWEEN_POLLS 1000000
#define ITERATION_WORK 200

/* One call from Python. `state` is its thread's, while it does without the GIL. It is `stopped`
   once an exception is set. */
typedef struct { void* state; int64_t work_left, listen_at; _Atomic int stopped; } Watch;
typedef void (*Kernel)(void* const* arguments, void* const* values, int64_t begin, int64_t end,
                       int (*interrupted)(void* watch), void* watch);
/* `claim` is the most tasks that a thread takes at a time. */
typedef struct { Kernel kernel; int64_t tasks, threads, claim, work; void* values[]; } Launch;
typedef struct {
    const Launch* launch; void* const* arguments; Watch* watch; _Atomic int64_t next;
} Job;

/* What is needed of Python's stable ABI, declared here so that no header has to be installed. */
typedef struct Object Object;
typedef struct {
    void* buf; Object* obj; intptr_t len, itemsize; int readonly, ndim; char* format;
    intptr_t *shape, *strides, *suboffsets; void* internal;
} Py_buffer;
typedef struct {
    const char* name; Object* (*function)(Object*, Object* const*, intptr_t); int flags;
    const char* doc;
} PyMethodDef;
enum { PyBUF_SIMPLE = 0, METH_FASTCALL = 0x80 };
typedef struct {
    void* (*PyEval_SaveThread)(void);
    void (*PyEval_RestoreThread)(void* state);
    int (*PyErr_CheckSignals)(void);
    void (*PyErr_SetString)(Object* type, const char* message);
    void (*Py_IncRef)(Object*);
    void (*Py_DecRef)(Object* or_null);
    int (*PyObject_GetBuffer)(Object*, Py_buffer*, int flags);
    void (*PyBuffer_Release)(Py_buffer*);
    Object* (*PyObject_Vectorcall)(Object*, Object* const*, uintptr_t count, Object* keywords);
    Object* (*PySequence_GetItem)(Object*, intptr_t);
    void* (*PyBytes_AsString)(Object*);
    Object* (*PyTuple_New)(intptr_t);
    Object* (*PyTuple_GetItem)(Object*, intptr_t);
    int (*PyTuple_SetItem)(Object*, intptr_t, Object*);
    Object* (*PyCFunction_NewEx)(PyMethodDef*, Object* self, Object* module);
    Object* RuntimeError;
    pthread_t main_thread;
} Python;
static Python python;

void af_connect(const Python* given) { python = *given; }

static int64_t now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

static void release_gil(Watch* watch) {
    if (!watch->state) watch->state = python.PyEval_SaveThread();
}

static void take_gil(Watch* watch) {
    if (watch->state) python.PyEval_RestoreThread(watch->state);
    watch->state = 0;
}

/* Tells any thread whether to drop its work. */
static int interrupted(void* pointer) {
    Watch* const watch = pointer;
    if (watch->stopped || !pthread_equal(pthread_self(), python.main_thread) || !watch->state)
        return watch->stopped;
    const int64_t time = now(CLOCK_MONOTONIC);
    if (watch->listen_at && time < watch->listen_at) return 0;
    if (watch->listen_at) {
        take_gil(watch);
        watch->stopped = python.PyErr_CheckSignals() != 0;
        release_gil(watch);
    }
    watch->listen_at = now(CLOCK_MONOTONIC) + LISTENING_INTERVAL;
    return watch->stopped;
}

static struct {
    pthread_mutex_t owner; /* held by the caller whose job this is */
    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    Job* job;
    _Atomic int64_t seats;  /* workers that the job can still take */
    _Atomic int64_t active; /* workers inside the job */
    int64_t workers;
} pool;

static void reset(void) {
    pthread_mutex_init(&pool.owner, 0);
    pthread_mutex_init(&pool.lock, 0);
    pthread_cond_init(&pool.posted, 0);
    pthread_cond_init(&pool.finished, 0);
    pool.seats = pool.active = pool.workers = 0;
    pool.job = 0;
    python.main_thread = pthread_self(); /* as Python has it, after a fork */
}

__attribute__((constructor)) static void start(void) {
    reset();
    pthread_atfork(0, 0, reset);
}

static void take_tasks(Job* job) {
    const int64_t tasks = job->launch->tasks, claim = job->launch->claim;
    for (int64_t begin; (begin = atomic_fetch_add(&job->next, claim)) < tasks;) {
        if (begin && interrupted(job->watch)) return;
        const int64_t end = begin + claim < tasks ? begin + claim : tasks;
        job->launch->kernel(job->arguments, job->launch->values, begin, end, interrupted, job->watch);
    }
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

static void await_workers(Watch* watch) {
    for (int spin = 0; spin < SPINS && pool.active; spin++) sched_yield();
    for (int64_t active = 1; active;) {
        pthread_mutex_lock(&pool.lock);
        pool.seats = 0;
        if (pool.active) {
            const int64_t time = now(CLOCK_REALTIME) + LISTENING_INTERVAL;
            const struct timespec until = {time / SECOND, time % SECOND};
            pthread_cond_timedwait(&pool.finished, &pool.lock, &until);
        }
        active = pool.active;
        pthread_mutex_unlock(&pool.lock);
        if (active) interrupted(watch);
    }
}

static void share(const Launch* launch, void* const* arguments, Watch* watch) {
    Job job = {launch, arguments, watch, 0};
    if (launch->threads < 2 || pthread_mutex_trylock(&pool.owner)) {
        take_tasks(&job);
        return;
    }
    if (pool.workers < launch->threads - 1) hire(launch->threads - 1);
    pthread_mutex_lock(&pool.lock);
    pool.job = &job;
    pool.seats = launch->threads - 1;
    pthread_cond_broadcast(&pool.posted);
    pthread_mutex_unlock(&pool.lock);

    take_tasks(&job);

    await_workers(watch);
    if (pool.job == &job) {
        pthread_mutex_unlock(&pool.owner);
    } else if (!watch->stopped) { /* this is the child of a handler that forked, with no workers */
        take_gil(watch);
        python.PyErr_SetString(python.RuntimeError, "a signal handler forked while a kernel was "
                               "running, and the child cannot finish that kernel");
        watch->stopped = 1;
    }
}

/* Counts work that is about to be done, and tells whether to go on with it. */
static inline int proceed(Watch* watch, int64_t work) {
    if ((watch->work_left -= work) > 0) return 1;
    watch->work_left = WORK_BETWEEN_POLLS;
    release_gil(watch);
    return !interrupted(watch);
}

/* A slot owns a reference to its array, whose memory stays in place for as long as it lives. */
typedef struct { Object* array; void* data; } Slot;
typedef struct { int64_t count, slots[]; } List;
#define AFTER(list) ((list)->slots + (list)->count)

/* Takes over the reference to `array`, which is null after an exception. */
static void fill(Slot* slot, Object* array, Watch* watch) {
    Py_buffer view;
    slot->array = array;
    if (!array || python.PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)) {
        watch->stopped = 1;
        return;
    }
    slot->data = view.buf;
    python.PyBuffer_Release(&view);
}

static inline void start_kernel(const Launch* launch, const List* list, Slot* slots, Watch* watch) {
    void* arguments[list->count];
    for (int64_t n = 0; n < list->count; n++) arguments[n] = slots[list->slots[n]].data;
    if (!proceed(watch, launch->work)) return;
    if (launch->claim < launch->tasks) share(launch, arguments, watch);
    else launch->kernel(arguments, launch->values, 0, launch->tasks, interrupted, watch);
}

static void call(Object* function, const List* reads, const List* writes, Slot* slots,
                 Watch* watch) {
    Object* operands[reads->count];
    for (int64_t n = 0; n < reads->count; n++) operands[n] = slots[reads->slots[n]].array;
    Object* const results = python.PyObject_Vectorcall(function, operands, reads->count, 0);
    if (!results) watch->stopped = 1;
    for (int64_t n = 0; n < writes->count && !watch->stopped; n++) {
        Slot* const slot = slots + writes->slots[n];
        python.Py_DecRef(slot->array);
        fill(slot, python.PySequence_GetItem(results, n), watch);
    }
    python.Py_DecRef(results);
    watch->work_left = WORK_WITH_GIL; /* Python has had its chance to run other threads */
}

static Object* tuple_of(const List* list, Slot* slots) {
    Object* const tuple = python.PyTuple_New(list->count);
    for (int64_t n = 0; tuple && n < list->count; n++) {
        python.Py_IncRef(slots[list->slots[n]].array);
        python.PyTuple_SetItem(tuple, n, slots[list->slots[n]].array);
    }
    return tuple;
}

enum { RETURN, LAUNCH, CALL, SWAP, COPY, INCREMENT, JUMP, JUMP_UNLESS_LESS, JUMP_UNLESS_TRUE };
#define INTEGER(n) (*(int64_t*)slots[word[n]].data)
#define BOOLEAN(n) (*(char*)slots[word[n]].data)

/* Runs instructions, and returns the slots of the results, or null after an exception. */
static const List* execute(Object* program, Slot* slots, Watch* watch) {
    const int64_t* const code = python.PyBytes_AsString(python.PyTuple_GetItem(program, 0));
    for (const int64_t* word = code;;) {
        switch (word[0]) {
        case RETURN: return (const List*)(word + 1);
        case LAUNCH: {
            const List* const list = (const List*)(word + 2);
            start_kernel((const Launch*)word[1], list, slots, watch);
            if (watch->stopped) return 0;
            word = AFTER(list);
            break;
        }
        case CALL: {
            const List* const reads = (const List*)(word + 2);
            const List* const writes = (const List*)AFTER(reads);
            take_gil(watch);
            call(python.PyTuple_GetItem(program, 1 + word[1]), reads, writes, slots, watch);
            if (watch->stopped) return 0;
            word = AFTER(writes);
            break;
        }
        case SWAP: {
            const Slot first = slots[word[1]];
            slots[word[1]] = slots[word[2]];
            slots[word[2]] = first;
            word += 3;
            break;
        }
        case COPY: INTEGER(1) = INTEGER(2); word += 3; break;
        case INCREMENT: INTEGER(1)++; word += 2; break;
        case JUMP:
            if (!proceed(watch, ITERATION_WORK)) return 0;
            word = code + word[1];
            break;
        case JUMP_UNLESS_LESS: word = INTEGER(1) < INTEGER(2) ? word + 4 : code + word[3]; break;
        case JUMP_UNLESS_TRUE: word = BOOLEAN(1) ? word + 3 : code + word[2]; break;
        }
    }
}

/* `program` is a tuple: the bytes of the instructions (see runner.py), then their referents. */
static Object* run(Object* program, Object* const* arrays, intptr_t count) {
    Watch watch = {.work_left = WORK_WITH_GIL};
    Slot slots[count];
    intptr_t filled = 0;
    for (; filled < count && !watch.stopped; filled++) {
        python.Py_IncRef(arrays[filled]);
        fill(slots + filled, arrays[filled], &watch);
    }
    const List* const list = watch.stopped ? 0 : execute(program, slots, &watch);
    take_gil(&watch);
    Object* const results = list ? tuple_of(list, slots) : 0;
    while (filled) python.Py_DecRef(slots[--filled].array);
    return results;
}

Object* af_function(Object* program) {
    static PyMethodDef method = {"run", run, METH_FASTCALL, 0};
    return python.PyCFunction_NewEx(&method, program, 0);
}
