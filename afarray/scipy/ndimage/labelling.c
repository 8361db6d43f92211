/* The body of a kernel that labels runs on one core. Until its last loop, `labels` holds how far
   before a run its parent is, which is zero for a root. */
for (idx direction = 0; direction < directions; direction++) {
    const idx back = distances[direction];
    for (idx i = back + 1; i < n;) {
        /* Listing some contacts first avoids a branch that cannot be predicted. */
        idx contacts[512], count = 0;
        for (const idx end = min(i + 512, n); i < end; i++) {
            const I a = numbers[i], b = numbers[i - back];
            contacts[count] = i;
            count += (a > 0) & (b > 0) & ((a != numbers[i - 1]) | (b != numbers[i - back - 1]));
        }
        for (idx k = 0; k < count; k++) {
            I a = numbers[contacts[k]], b = numbers[contacts[k] - back];
            for (; labels[a]; a -= labels[a]) labels[a] += labels[a - labels[a]]; /* halve the path */
            for (; labels[b]; b -= labels[b]) labels[b] += labels[b - labels[b]];
            labels[max(a, b)] = abs(a - b);
        }
    }
}
for (I run = 1, count = 0; run <= runs[0]; run++) {
    const I back = labels[run];
    labels[run] = back ? labels[run - back] : ++count;
}
