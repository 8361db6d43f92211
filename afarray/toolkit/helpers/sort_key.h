/* The order of the sorting primitives, for every dtype of one width. */

//: sort_key u
/* Maps a value's bits to a number that orders as the value does, with NaN last and zeros tied.
   sort_key.py gives `sign` and `infinity`. */
FUNCTION T af_sort_key(T bits, T sign, T infinity) {
    if (!infinity) return (T)(bits ^ sign);
    const T size = (T)(bits & (sign - 1));
    return (T)(size > infinity ? sign + (sign - 1) : bits & sign ? sign - size : sign + size);
}
