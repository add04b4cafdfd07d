/* Hosts that have set their thread up in their own way. */
#include "plugin/guest/guest.h"

#include <ctype.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* A host that looks at its mode in each callback. */
typedef struct watcher {
    bool (*is_mine)(struct watcher *self);
    int callbacks;
    int strange;
    int mode;
    uint64_t expected;
} watcher;

static int32_t on_poll(void *user) {
    watcher *self = user;
    self->callbacks++;
    self->strange += !self->is_mine(self);
    return 0;
}

static void on_progress(void *user, uint64_t done, uint64_t total) {
    (void)done;
    (void)total;
    on_poll(user);
}

static void on_log(void *user, int32_t level, const char *message) {
    (void)level;
    (void)message;
    on_poll(user);
}

static outcome perform_watched(trial t, watcher *w) {
    t.callbacks =
        (axfold_options){.user = w, .log = on_log, .progress = on_progress, .cancelled = on_poll};
    outcome got = perform_once(t);
    w->strange += !w->is_mine(w);
    return got;
}

/* ---- Floating point -------------------------------------------------------------------------- */

enum { UPWARD, DOWNWARD, TO_ZERO, FLUSHING, TRAPPING, MODES };

/* The modes and the flags. */
static uint64_t floating_point_state(void) {
    uint64_t state = (uint64_t)fegetround() ^ (uint64_t)fegetexcept() << 8;
    state = state << 8 | (uint64_t)fetestexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
    state = state << 16 | _mm_getcsr();
#elif defined __aarch64__
    state ^= (uint64_t)__builtin_aarch64_get_fpcr() << 32;
#endif
    return state;
}

static void set_mode(watcher *w) {
    static const int roundings[MODES] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST,
                                         FE_TONEAREST};
    fesetenv(FE_DFL_ENV);
    fesetround(roundings[w->mode]);
    if (w->mode == TRAPPING) {
        feenableexcept(FE_ALL_EXCEPT);
    } else {
        feraiseexcept(FE_DIVBYZERO);
    }
    if (w->mode == FLUSHING) {
#ifdef __x86_64__
        _mm_setcsr(_mm_getcsr() | 0x8040); /* results and operands, as -ffast-math sets it */
#elif defined __aarch64__
        __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
    }
    w->expected = floating_point_state();
}

static bool keeps_its_mode(watcher *w) {
    return floating_point_state() == w->expected;
}

static bool changes_its_mode(watcher *w) {
    bool kept = keeps_its_mode(w);
    w->mode = (w->mode + 1) % MODES;
    set_mode(w);
    return kept;
}

void floating_point_modes_are_ignored_and_kept(void **state) {
    (void)state;
    int callbacks = 0;
    for (int mode = 0; mode <= MODES; mode++) {
        FOR_EACH_TRIAL(t) {
            watcher w = {mode < MODES ? keeps_its_mode : changes_its_mode, .mode = mode % MODES};
            set_mode(&w);
            outcome got = perform_watched(t, &w);
            fesetenv(FE_DFL_ENV);
            assert_expected(&t, got);
            if (w.strange) {
                fail_msg("%s, in setting %d, disturbs mode %d", t.call->text, t.setting, mode);
            }
            callbacks += w.callbacks;
        }
    }
    assert_true((size_t)callbacks > MODES * trial_count());
}

/* ---- Locales --------------------------------------------------------------------------------- */

static bool has_a_decimal_comma(watcher *w) {
    (void)w;
    char text[8];
    snprintf(text, sizeof text, "%.1f", 0.5);
    return strcmp(text, "0,5") == 0;
}

/* Turkish has a decimal comma, and an I whose lower case is not i. */
void the_locale_is_ignored_and_kept(void **state) {
    (void)state;
    setenv("LOCPATH", beside_program("locales"), 1);
    bool found = setlocale(LC_ALL, "comma") != NULL;
    unsetenv("LOCPATH");
    if (!found) {
        assert_null(getenv("AXFOLD_REQUIRE_TOOLS"));
        skip();
    }
    assert_int_not_equal(tolower('I'), 'i');
    FOR_EACH_TRIAL(t) {
        watcher w = {.is_mine = has_a_decimal_comma};
        assert_expected(&t, perform_watched(t, &w));
        assert_int_equal(w.strange, 0);
    }
    setlocale(LC_ALL, "C");
}

/* ---- Calls inside callbacks ------------------------------------------------------------------ */

static bool calls_the_plugin(watcher *w) {
    trial inner = trial_number(TILED);
    outcome got = w->callbacks == 2 ? perform_once(inner) : *inner.expected;
    return is_expected(&inner, &got) && keeps_its_mode(w);
}

void a_callback_may_call_the_plugin(void **state) {
    (void)state;
    FOR_EACH_TRIAL(t) {
        watcher w = {calls_the_plugin, .mode = UPWARD};
        set_mode(&w);
        outcome got = perform_watched(t, &w);
        fesetenv(FE_DFL_ENV);
        assert_expected(&t, got);
        assert_int_equal(w.strange, 0);
    }
}

/* ---- Signals --------------------------------------------------------------------------------- */

static volatile sig_atomic_t ticks;
static volatile sig_atomic_t strays;

static void on_tick(int number) {
    (void)number;
    ticks++;
    strays += gettid() != getpid();
}

/* As a profiler's timer does, and without SA_RESTART. */
void a_hosts_signals_interrupt_nothing(void **state) {
    (void)state;
    struct sigaction action = {.sa_handler = on_tick};
    struct sigaction before;
    sigaction(SIGALRM, &action, &before);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    size_t as_expected = 0;
    FOR_EACH_TRIAL(t) {
        outcome got = perform_once(t);
        as_expected += is_expected(&t, &got);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigaction(SIGALRM, &before, NULL);
    assert_int_equal(as_expected, trial_count());
    assert_true(ticks > 0);
    /* The threads of a GPU's driver are not ours to mask. */
    assert_true(strays == 0 || strcmp(target, "cpu") != 0);
}
