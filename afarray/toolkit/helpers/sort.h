/* A GPU's sorts and selections, on the bits of each row of a matrix. sorting.py starts them.

   A group works on a tile of EACH elements for each of its THREADS, and waits for no other group.
   EACH is odd, so that threads with neighbouring runs use different banks of local memory.
   Positions are u32, or with WIDE i64, until the last kernel stores them as i64. */

//: sort_key u
/* Maps a value's bits to a number that orders as the value does, with NaN last and zeros tied.
   sorting.py gives `sign` and `infinity`. */
FUNCTION T af_sort_key(T bits, T sign, T infinity) {
    if (!infinity) return (T)(bits ^ sign);
    const T size = (T)(bits & (sign - 1));
    return (T)(size > infinity ? sign + (sign - 1) : bits & sign ? sign - size : sign + size);
}

//: sorted_store u
#if WIDE
typedef i64 position;
#else
typedef u32 position;
#endif
#if EMULATED /* where unrolling saves no registers, and takes seconds */
#undef UNROLLED
#define UNROLLED _Pragma("nounroll")
#else
#undef PARTLY_UNROLLED
#define PARTLY_UNROLLED _Pragma("unroll 16")
#endif
#define TILE (THREADS * EACH)
#define DIGITS (1 << DIGIT_BITS)
/* `flip` has all its bits set for a descending order. */
#define KEY(bits) ((T)(af_sort_key(bits, sign, infinity) ^ flip))
#define DIGIT(key) ((int)((key) >> shift) & (DIGITS - 1))
#define BUFFERS GLOBAL const T* RESTRICT from, GLOBAL const position* RESTRICT from_positions, \
                GLOBAL T* RESTRICT to, GLOBAL position* RESTRICT to_positions
/* Stores the element at a `place` of the row that begins at `row`, as sorting.py's `Moves` say. */
FUNCTION void af_sorted_store(BUFFERS, i64 row, i64 place, i64 slot, int moves) {
    if (moves & VALUES) to[slot] = from[row + place];
    if (moves & GIVEN_POSITIONS) place = from_positions[row + place];
    if (moves & POSITIONS) to_positions[slot] = (position)place;
    if (moves & FINAL_POSITIONS) ((GLOBAL i64*)to_positions)[slot] = place;
}

//: sort u
/* A stable merge sort in local memory. A row is cut into `pieces` of length `piece`, and a `team`
   of threads sorts each, and stores its first `kept` elements, or those of the given `ranks`. */
KERNEL(THREADS) af_kernel(BUFFERS, GLOBAL const i64* RESTRICT ranks,
                          i64 rows, i64 length, i64 width, i64 pieces, int piece, int kept,
                          int moves, T sign, T infinity, T flip) {
    LOCAL T keys[TILE];
    LOCAL u16 places[TILE];
    const int team = (piece + EACH - 1) / EACH, teams = THREADS / team, member = THREAD % team;
    const int begin = (THREAD - member) * EACH, end = begin + team * EACH, mine = THREAD * EACH;
    const i64 job = (i64)GROUP * teams + THREAD / team, row = job / pieces, part = job % pieces;
    const bool works = THREAD < teams * team && row < rows;
    const int count = works ? (int)SMALLER(length - part * piece, piece) : 0;
    T key[EACH];
    u16 place[EACH];

    /* What fills a team's last run stays behind the elements, since the sort is stable. */
    UNROLLED for (int i = 0; i < EACH; i++) {
        const int at = i * team + member;
        if (works) keys[begin + at] = at < count ? KEY(from[row * length + part * piece + at]) : (T)-1;
    }
    BARRIER;
    if (works) {
        UNROLLED for (int i = 0; i < EACH; i++) key[i] = keys[mine + i], place[i] = member * EACH + i;
        UNROLLED for (int round = 0; round < EACH; round++) {
            UNROLLED for (int i = round & 1; i < EACH - 1; i += 2) {
                const T a = key[i], b = key[i + 1];
                const u16 p = place[i], q = place[i + 1];
                key[i] = b < a ? b : a, key[i + 1] = b < a ? a : b;
                place[i] = b < a ? q : p, place[i + 1] = b < a ? p : q;
            }
        }
        UNROLLED for (int i = 0; i < EACH; i++) keys[mine + i] = key[i], places[mine + i] = place[i];
    }
    BARRIER;
    for (int span = 1; span < team; span *= 2) {
        if (works) {
            const int done = (member & (2 * span - 1)) * EACH, start = mine - done;
            const int middle = SMALLER(start + span * EACH, end);
            const int stop = SMALLER(middle + span * EACH, end);
            /* Find how many of the elements before this thread's come from the left run. */
            int low = done - SMALLER(done, stop - middle), high = SMALLER(done, middle - start);
            while (low < high) {
                const int guess = (low + high) / 2;
                if (keys[start + guess] <= keys[middle + done - guess - 1]) low = guess + 1;
                else high = guess;
            }
            int left = start + low, right = middle + done - low;
            T a = keys[SMALLER(left, end - 1)], b = keys[SMALLER(right, end - 1)];
            UNROLLED for (int i = 0; i < EACH; i++) {
                const bool is_left = right == stop || (left < middle && a <= b);
                const int source = is_left ? left++ : right++;
                const T next = keys[SMALLER(source + 1, end - 1)];
                key[i] = is_left ? a : b, place[i] = places[source];
                a = is_left ? next : a, b = is_left ? b : next;
            }
        }
        BARRIER;
        if (works) {
            UNROLLED for (int i = 0; i < EACH; i++) keys[mine + i] = key[i], places[mine + i] = place[i];
        }
        BARRIER;
    }
    for (int at = member; at < (works && moves & RANKS ? kept : SMALLER(kept, count)); at += team) {
        const i64 slot = row * width + part * kept + at;
        const i64 found = part * piece + places[begin + (moves & RANKS ? ranks[slot] : at)];
        af_sorted_store(from, from_positions, to, to_positions, row * length, found, slot, moves);
    }
}

//: count_digits u
/* A group counts the digits at `shift` in one of a row's `runs`. A row has several `jobs` if that
   many ranks are sought, and then only the keys that begin with the job's prefix take part. */
KERNEL(THREADS) af_kernel(GLOBAL const T* RESTRICT from, GLOBAL const T* prefixes,
                          GLOBAL position* counts, i64 length, i64 run, int runs, int jobs,
                          int shift, T known, T sign, T infinity, T flip) {
    LOCAL u32 found[DIGITS];
    const i64 job = GROUP / runs, first = GROUP % runs * run, end = SMALLER(first + run, length);
    const T prefix = known ? prefixes[job] : (T)0;
    from += job / jobs * length;
    for (int digit = THREAD; digit < DIGITS; digit += THREADS) found[digit] = 0;
    BARRIER;
    PARTLY_UNROLLED for (i64 at = first + THREAD; at < end; at += THREADS) {
        const T key = KEY(from[at]);
        if ((key & known) == prefix) af_local_atomic_add_u32(found + DIGIT(key), 1);
    }
    BARRIER;
    for (int digit = THREAD; digit < DIGITS; digit += THREADS)
        counts[(i64)GROUP * DIGITS + digit] = found[digit];
}

//: add_digits u
/* A group finds, for one job, how many of each digit the earlier runs have, and after the last run
   how many smaller digits there are. With RANKS it adds to the job's prefix the digit that its rank
   falls in, and ranks it among the keys that are left. The last digit makes that prefix a value. */
KERNEL(THREADS) af_kernel(GLOBAL const position* RESTRICT counts, GLOBAL position* RESTRICT starts,
                          GLOBAL const i64* ranks, GLOBAL i64* next_ranks, GLOBAL T* prefixes,
                          int runs, int shift, int moves, T known, T sign, T infinity) {
    LOCAL position totals[DIGITS];
    const i64 rank = moves & RANKS ? ranks[GROUP] : -1;
    counts += (i64)GROUP * runs * DIGITS;
    starts += (i64)GROUP * (runs + 1) * DIGITS;
    for (int digit = THREAD; digit < DIGITS; digit += THREADS) {
        position total = 0;
        for (int first = 0; first < runs; first += 64) { /* all the loads come before the stores */
            position found[64];
            UNROLLED for (int n = 0; n < 64; n++) found[n] = first + n < runs ? counts[(first + n) * DIGITS + digit] : 0;
            UNROLLED for (int n = 0; n < 64; total += found[n++])
                if (first + n < runs && !(moves & RANKS)) starts[(first + n) * DIGITS + digit] = total;
        }
        totals[digit] = total;
    }
    BARRIER;
    for (int digit = THREAD; digit < DIGITS; digit += THREADS) {
        position below = 0;
        for (int smaller = 0; smaller < digit; smaller++) below += totals[smaller];
        starts[runs * DIGITS + digit] = below;
        if (below <= rank && rank < below + totals[digit]) {
            const T key = (T)((known ? prefixes[GROUP] : 0) | (T)digit << shift);
            prefixes[GROUP] = (T)(shift ? key : infinity && key < sign ? sign | (sign - key) : key ^ sign);
            next_ranks[GROUP] = rank - below;
        }
    }
}

//: move_digits u
/* A group moves one run to where its digits at `shift` belong, among a row's first `width` places.
   It orders each tile in local memory first, four bits at a time, so that neighbours move together. */
#define COUNTER(n) counters[(n) + (n) / 16 * 2] /* the gaps keep threads in different banks */
#define SIDE (THREADS < 16 ? THREADS : 16)

KERNEL(THREADS) af_kernel(BUFFERS, GLOBAL const position* starts, i64 length, i64 width, i64 run,
                          int runs, int shift, int moves, T sign, T infinity, T flip) {
    LOCAL u32 entries[TILE]; /* a digit, above the 16 bits of its place in the tile */
    LOCAL u16 counters[18 * THREADS], sums[THREADS], blocks[SIDE];
    LOCAL position next[DIGITS];
    const i64 row = GROUP / runs, first = GROUP % runs * run, end = SMALLER(first + run, length);
    starts += row * (runs + 1) * DIGITS;
    for (int digit = THREAD; digit < DIGITS; digit += THREADS)
        next[digit] = starts[GROUP % runs * DIGITS + digit] + starts[runs * DIGITS + digit];

    for (i64 tile = first; tile < end; tile += TILE) {
        const int count = (int)SMALLER(end - tile, TILE);
        UNROLLED for (int i = 0; i < EACH; i++) {
            const int at = i * THREADS + THREAD;
            entries[at] = (at < count ? DIGIT(KEY(from[row * length + tile + at])) : DIGITS - 1) << 16 | at;
        }
        BARRIER;
        for (int bit = 16; bit < 16 + DIGIT_BITS; bit += 4) {
            /* A thread has a counter for each value of the bits. Their running sum gives places. */
            u32 entry[EACH];
            for (int n = 0; n < 16; n++) COUNTER(n * THREADS + THREAD) = 0;
            UNROLLED for (int i = 0; i < EACH; i++) {
                entry[i] = entries[THREAD * EACH + i];
                COUNTER((entry[i] >> bit & 15) * THREADS + THREAD)++;
            }
            BARRIER;
            int sum = 0;
            for (int n = 0; n < 16; n++) sum += counters[18 * THREAD + n];
            sums[THREAD] = sum;
            BARRIER;
            int before = 0;
            for (int n = THREAD / SIDE * SIDE; n < THREAD; n++) before += sums[n];
            if (THREAD % SIDE == SIDE - 1) blocks[THREAD / SIDE] = before + sum;
            BARRIER;
            for (int n = 0; n < THREAD / SIDE; n++) before += blocks[n];
            for (int n = 0; n < 16; n++) {
                const int own = counters[18 * THREAD + n];
                counters[18 * THREAD + n] = before, before += own;
            }
            BARRIER;
            UNROLLED for (int i = 0; i < EACH; i++)
                entries[COUNTER((entry[i] >> bit & 15) * THREADS + THREAD)++] = entry[i];
            BARRIER;
        }
        /* While the tile is stored, `next` is what a digit adds to a place in it. */
        for (int at = THREAD; at < count; at += THREADS)
            if (!at || entries[at - 1] >> 16 != entries[at] >> 16) next[entries[at] >> 16] -= at;
        BARRIER;
        PARTLY_UNROLLED for (int at = THREAD; at < count; at += THREADS) {
            const position place = next[entries[at] >> 16] + at;
            if (place < width)
                af_sorted_store(from, from_positions, to, to_positions, row * length,
                                tile + (entries[at] & 65535), row * width + place, moves);
        }
        BARRIER;
        for (int at = THREAD; at < count; at += THREADS)
            if (at + 1 == count || entries[at + 1] >> 16 != entries[at] >> 16)
                next[entries[at] >> 16] += at + 1;
        BARRIER;
    }
}
