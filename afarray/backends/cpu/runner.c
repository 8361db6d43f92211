/* The machine that runs the CPU's kernels and loops, as builtin functions of Python.

   A kernel's tasks go to a pool of threads. Unlike OpenMP's, the pool survives fork, does not wait
   for a thread that is late, and is one for all callers: one that finds it busy works alone, and
   the pool then leaves it a core.

   Python runs signal handlers only when it is given the chance, so long work on the main thread
   stops to give it. If a handler raises, all threads drop that work; if not, nothing is lost. */

#pragma GCC optimize("Og") /* a first call waits for this file, and more gains little */

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#define SECOND 1000000000
#define SHARE_TIME 4000 /* the least that repays a thread's place, and moving data to its cache */
#define WAKING_TIME 50000 /* of work, that repays the system call that wakes one thread */
#define SPIN_TIME 20000 /* after which a waiting thread offers its core, to BLAS for example */
#define SPINS 20 /* before it sleeps: enough to bridge the serial steps of a program */
#define TRIAL_TIME 300000
#define TRIALS 64 /* after which they begin again */
#define PIECES_PER_SHARE 8
#define PEAK_SPEED 64 /* work in a nanosecond, of one core */
#define MAX_THREADS 256
#define LISTENING_INTERVAL (SECOND / 10) /* long beside the 5 ms that getting the GIL may take */
#define WORK_WITH_GIL 100000 /* for less than this, giving up the GIL costs more than it gains */
#define WORK_BETWEEN_POLLS 1000000
#define ITERATION_WORK 200
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#ifdef __x86_64__
#define PAUSE __builtin_ia32_pause()
#else
#define PAUSE
#endif
#ifdef _WIN32 /* which has neither fork nor signal masks */
#define ON_POSIX(...)
#else
#define ON_POSIX(...) __VA_ARGS__
#endif

/* One call from Python. `state` is its thread's, while it does without the GIL. It is `stopped`
   once an exception is set. */
typedef struct { int64_t number, began, work; double speeds[2]; } Trial;
typedef struct { void* state; int64_t work_left, listen_at; _Atomic int stopped; Trial trial; } Watch;
typedef void (*Kernel)(void* const* arguments, void* const* values, int64_t begin, int64_t end,
                       int (*interrupted)(void* watch), void* watch);
/* `cores` is the most threads to use, and `pieces` the fewest to cut the tasks into. `time` is what
   all tasks take on one thread: at first a high guess, and then the least that was measured. */
typedef struct {
    Kernel kernel; int64_t tasks, cores, pieces, work; _Atomic int64_t time; void* values[];
} Launch;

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
    unsigned long (*PyThread_get_thread_ident)(void);
    Object* RuntimeError;
    uintptr_t main_thread;
} Python;
static Python python;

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
    if (watch->stopped || python.PyThread_get_thread_ident() != python.main_thread || !watch->state)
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

typedef struct { Launch* launch; void* const* arguments; Watch* watch; int threads, pieces; } Job;

/* A thread's share of a job: the pieces before `end`. They are the same in each step of a loop, so
   their data stays in its cache, but any thread may claim them. The caller waits for each piece
   that is claimed, and only that keeps `job` valid. The first seat is the caller's. */
typedef struct {
    _Alignas(128) _Atomic int unclaimed, unfinished; int end; Job job;
    _Alignas(128) _Atomic int asleep; pthread_cond_t alarm;
} Seat;
static Seat seats[MAX_THREADS];
static struct {
    Watch* _Atomic owner; _Atomic int lone_callers; int threads; int64_t credit; pthread_mutex_t lock;
} pool;

static void reset(void) {
    pool = (__typeof__(pool)){.threads = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    seats[0] = (Seat){.alarm = PTHREAD_COND_INITIALIZER};
}

static void after_fork(void) {
    reset();
    python.main_thread = python.PyThread_get_thread_ident(); /* as Python has it */
}

void af_connect(const Python* given) {
    python = *given;
    reset();
    ON_POSIX(pthread_atfork(0, 0, after_fork));
}

/* Waits until a count is, or is not, `positive`. It may return sooner. */
static void await(Seat* own, _Atomic int* count, int positive) {
    for (int spin = 0; spin < SPINS; spin++, sched_yield())
        for (const int64_t until = now(CLOCK_MONOTONIC) + SPIN_TIME; now(CLOCK_MONOTONIC) < until;) {
            if ((*count > 0) == positive) return;
            PAUSE;
        }
    const int64_t time = now(CLOCK_REALTIME) + LISTENING_INTERVAL;
    const struct timespec until = {time / SECOND, time % SECOND};
    pthread_mutex_lock(&pool.lock);
    own->asleep = 1;
    if ((*count > 0) != positive) {
        if (own == seats) pthread_cond_timedwait(&own->alarm, &pool.lock, &until);
        else pthread_cond_wait(&own->alarm, &pool.lock);
    }
    own->asleep = 0;
    pthread_mutex_unlock(&pool.lock);
}

static int wake(Seat* seat) {
    if (!seat->asleep || !atomic_exchange(&seat->asleep, 0)) return 0;
    pthread_mutex_lock(&pool.lock); /* which a thread holds until it really sleeps */
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_signal(&seat->alarm);
    return 1;
}

static void run_piece(const Job* job, int64_t piece) {
    const Launch* const launch = job->launch;
    if (launch->pieces > 1 && interrupted(job->watch)) return;
    launch->kernel(job->arguments, launch->values, launch->tasks * piece / job->pieces,
                   launch->tasks * (piece + 1) / job->pieces, interrupted, job->watch);
}

/* Runs what is left of a share. Returns how many pieces that was, and leaves their job in `job`. */
static int take(Seat* seat, Job* job) {
    int taken = 0;
    for (int left; seat->unclaimed > 0 && (left = seat->unclaimed--) > 0; taken++) {
        *job = seat->job;
        run_piece(job, seat->end - left);
        if (!--seat->unfinished) wake(seats);
    }
    return taken;
}

static void* work(void* pointer) {
    for (Seat* const own = pointer;;) {
        Job job;
        await(own, &own->unclaimed, 1);
        if (take(own, &job) < 2) continue; /* a short share is not worth a look at all others */
        for (int n = 1; n < job.threads; n++) take(seats + (own - seats + n) % job.threads, &job);
    }
}

static void hire(int wanted) {
    /* Workers take no signals, so that Ctrl-C reaches Python. */
    ON_POSIX(sigset_t all, previous; sigfillset(&all); pthread_sigmask(SIG_SETMASK, &all, &previous));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    for (pthread_t thread; pool.threads < wanted; pool.threads++) {
        seats[pool.threads] = (Seat){.alarm = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&thread, &attributes, work, seats + pool.threads)) break;
    }
    pthread_attr_destroy(&attributes);
    ON_POSIX(pthread_sigmask(SIG_SETMASK, &previous, 0));
}

/* Fills the seats. Sleepers are woken as the work adds up: a few by a short kernel, all by a loop. */
static void post(const Job* job, int64_t time) {
    const int each = job->pieces / job->threads;
    for (int n = 0; n < job->threads; n++) {
        seats[n].job = *job;
        seats[n].end = (n + 1) * each;
        atomic_store_explicit(&seats[n].unfinished, each, memory_order_relaxed);
        atomic_store_explicit(&seats[n].unclaimed, each, memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst);
    pool.credit = pool.credit % WAKING_TIME + time;
    for (int n = 1; n < job->threads && pool.credit >= WAKING_TIME; n++)
        pool.credit -= wake(seats + n) * WAKING_TIME;
}

/* Moving a loop's data between caches can cost more than threads gain. So time is cut into trials:
   after one to warm up, one shares short kernels, one does not, and the rest follow the quicker. */
static int sharing_pays(Trial* trial, int64_t work) {
    const int64_t time = now(CLOCK_MONOTONIC), elapsed = time - trial->began;
    if (elapsed > TRIAL_TIME) {
        if (trial->number == 1 || trial->number == 2)
            trial->speeds[trial->number - 1] = (double)trial->work / elapsed;
        trial->number = trial->began ? (trial->number + 1) % TRIALS : 0;
        trial->began = time;
        trial->work = 0;
    }
    trial->work += work;
    return trial->number < 2 || (trial->number > 2 && trial->speeds[0] > trial->speeds[1]);
}

static void share(Launch* launch, void* const* arguments, Watch* watch) {
    const int64_t time = launch->time;
    int threads = 1; /* a power of two, so that kernels of like size cut their data alike */
    while (threads < MAX_THREADS && 2 * threads * SHARE_TIME <= time) threads *= 2;
    threads = MIN(MIN(threads, launch->tasks), launch->cores - MAX(pool.lone_callers, 0));
    if (threads > 1 && time < TRIAL_TIME / 5 && !sharing_pays(&watch->trial, launch->work)) threads = 1;
    Job job = {launch, arguments, watch, 1, launch->pieces};
    if (threads < 2 || !atomic_compare_exchange_strong(&pool.owner, &(Watch*){0}, watch)) {
        pool.lone_callers++;
        for (int piece = 0; piece < job.pieces; piece++) run_piece(&job, piece);
        pool.lone_callers--;
        return;
    }
    if (pool.threads < threads) hire(threads);
    job.threads = threads = MIN(threads, pool.threads);
    const int balanced = MIN(PIECES_PER_SHARE, MIN(time / SHARE_TIME / 2, launch->tasks) / threads);
    job.pieces = threads * MAX(balanced, (job.pieces + threads - 1) / threads);
    post(&job, time);

    const int64_t started = now(CLOCK_MONOTONIC), taken = take(seats, &job);
    const int64_t measured = taken ? (now(CLOCK_MONOTONIC) - started) * job.pieces / taken : time;
    /* The bound keeps the threads of a kernel whose loops happened to be short this time. */
    const int64_t least = MAX(measured, launch->work / PEAK_SPEED);
    if (least < time) launch->time = least;

    for (int n = 1; n < threads; n++) take(seats + n, &job);
    for (int n = 0; n < threads; n++)
        for (; seats[n].unfinished > 0 && pool.owner == watch; interrupted(watch))
            await(seats, &seats[n].unfinished, 0);
    if (pool.owner == watch) {
        pool.owner = 0;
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

static inline void start_kernel(Launch* launch, const List* list, Slot* slots, Watch* watch) {
    void* arguments[list->count];
    for (int64_t n = 0; n < list->count; n++) arguments[n] = slots[list->slots[n]].data;
    if (!proceed(watch, launch->work)) return;
    if (launch->time >= 2 * SHARE_TIME) share(launch, arguments, watch);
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
            start_kernel((Launch*)word[1], list, slots, watch);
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
