/* The walk along a path's links, against the kernel's own. */
#include "base/file.h"
#include "base/path.h"
#include "base/way.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static char top[PATH_MAX];

static int make_tree(void **state)
{
    char folder[] = "/tmp/asb-way-XXXXXX";
    char path[PATH_MAX];

    (void)state;
    if (!mkdtemp(folder) || !realpath(folder, top) || chdir(top) < 0)
        return -1;
    return asb_make_folders(AT_FDCWD, "a/b", 0700) || symlink("a/b", "down") ||
           symlink("../../down/", "a/b/up") || symlink("none/x", "dangling") ||
           asb_path_join(path, top, "a") || symlink(path, "a/b/absolute");
}

static int remove_tree(void **state)
{
    (void)state;
    return asb_remove_tree(AT_FDCWD, top);
}

struct journey {
    char end[PATH_MAX];
    char links[PATH_MAX]; /* below the top, each with a space after it */
};

static int walk(const char *relative, struct journey *journey)
{
    char named[PATH_MAX];
    char *links = stpcpy(journey->links, "");
    struct asb_way way;
    int result = 0;

    assert_int_equal(asb_path_join(named, top, relative), 0);
    for (asb_way_begin(&way, named, journey->end); result >= 0 && way.next;) {
        result = asb_way_advance(&way) ?: asb_way_follow(&way);
        if (result > 0)
            links = stpcpy(stpcpy(links, asb_path_below(way.link, top)), " ");
    }
    return result < 0 ? result : 0;
}

static void shows_each_link_and_ends_where_the_kernel_does(void **state)
{
    static const char *const cases[][2] = {
        {"a/./b//", ""},
        {"down", "down "},
        {"down//..", "down "},
        {"down/up/absolute/b", "down a/b/up down a/b/absolute "},
    };
    struct journey journey;
    char real[PATH_MAX];

    (void)state;
    for (size_t i = 0; i < ASB_COUNT(cases); i++) {
        assert_int_equal(walk(cases[i][0], &journey), 0);
        assert_non_null(realpath(cases[i][0], real));
        assert_string_equal(journey.end, real);
        assert_string_equal(journey.links, cases[i][1]);
    }
}

static void goes_on_where_nothing_exists(void **state)
{
    struct journey journey;

    (void)state;
    assert_int_equal(walk("dangling/y", &journey), 0);
    assert_int_equal(errno, ENOENT);
    assert_string_equal(asb_path_below(journey.end, top), "none/x/y");
}

static void follows_as_many_links_as_the_kernel(void **state)
{
    struct journey journey;

    (void)state;
    for (int i = 1; i <= 41; i++) {
        char name[16];
        char target[16] = "a";

        snprintf(name, sizeof name, "%d", i);
        if (i > 1)
            snprintf(target, sizeof target, "%d", i - 1);
        assert_int_equal(symlink(target, name), 0);
    }
    assert_int_equal(walk("40", &journey), 0);
    assert_string_equal(asb_path_below(journey.end, top), "a");
    assert_int_equal(walk("41", &journey), -ELOOP);
    assert_int_equal(access("41", F_OK), -1);
}

static void refuses_what_grows_too_long(void **state)
{
    char name[PATH_MAX] = {0};
    struct journey journey;

    (void)state;
    memset(name, 'x', PATH_MAX - 4);
    assert_int_equal(symlink(name, "long"), 0);
    assert_int_equal(walk("long", &journey), -ENAMETOOLONG);
    assert_int_equal(walk("long/more", &journey), -ELOOP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shows_each_link_and_ends_where_the_kernel_does),
        cmocka_unit_test(goes_on_where_nothing_exists),
        cmocka_unit_test(follows_as_many_links_as_the_kernel),
        cmocka_unit_test(refuses_what_grows_too_long),
    };

    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
