/* Assertions that stay in every build, and name their line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <warpwright.h>

#define EXPECT(condition)                                                                        \
    do {                                                                                         \
        if (!(condition)) {                                                                      \
            fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, ww_last_error()); \
            exit(1);                                                                             \
        }                                                                                        \
    } while (0)

#define SUCCEEDS(call) EXPECT((call) == WW_OK)

/* The call is refused, with a message that starts as given. */
#define REFUSED(call, start) \
    EXPECT((call) == WW_INVALID_ARGUMENT && strncmp(ww_last_error(), start, strlen(start)) == 0)
