/* Workflow files as people type them, and as they mistype them. */
#include "command/command.h"

static void expect_flow(const char *text, const char *flags, const char *out) {
    char words[512];
    snprintf(words, sizeof words, "run flow.yaml %s", flags);
    write_text_file("flow.yaml", text);
    expect_output(words, out);
}

static void forms_that_mean_the_same(void **state) {
    (void)state;
    write_counts();
    static const char *const flows[] = {
        "version: 1\nsteps:\n  - op: sum\n    x: counts.h5:/cube\n    axes: [1, 2]\n",
        "\xef\xbb\xbf# Windows\r\nsteps:\r\n- op: sum # here\r\n  x: counts.h5:/cube\r\n"
        "  axes: 1,2\r\n",
        "---\nvars:\nsteps: [{op: sum, x: \"counts.h5:/cube\", axes: [-1, 1], backend: "
        "CPU}]\n...\n",
        "{\"version\": 1, \"steps\": [{\"op\": \"sum\", \"x\": \"counts.h5:/cube\",\n"
        "\t\"axes\": \"(1, 2)\", \"dtype\": \"Float64\", \"keepdims\": \"No\"}]}",
        "steps:\n- op: sum\n  x: {file: counts.h5, dataset: flat, shape: [2, 3, 4]}\n"
        "  axes:\n    - 1\n    - 2\n",
        "steps:\n- op: Sum\n  x: counts.h5:/flat\n  x.shape: 2, 3, 4\n  axes: 1,2\n",
        "steps:\n- op: sum\n  x: {value: [[60, 6], [200, 10]], dtype: float32}\n  axes: 1\n",
        "steps:\n- &first {name: 合計 1.a, op: sum, x: counts.h5:/cube, axes: &last [-1]}\n"
        "- <<: *first\n  name: 'b: c'\n  x: 合計 1.a\n  axes: *last\n",
        "vars:\n  where: ${stem}.h5\n  stem: counts\n  both: [1, 2]\n"
        "steps:\n- op: sum\n  x: ${where}:/cube\n  axes: ${both}\n",
    };
    for (size_t i = 0; i < COUNT_OF(flows); i++) {
        expect_flow(flows[i], "", "[66.0, 210.0]\n");
    }
}

static void variables_are_converted_to_the_declared_type(void **state) {
    (void)state;
    write_counts();
    const char *flow = "vars: {axes: [0]}\nsteps:\n- op: sum\n  x: ${input}\n  axes: ${axes}\n";
    expect_flow(flow, "--set input=counts.h5:/cube --set axes=0 --set=axes=1,2", "[66.0, 210.0]\n");
    expect_flow(flow, "--set input=[[1,2],[3,4]]", "[4, 6]\n");
    expect_failure("run flow.yaml --set input=1 --set axis=0", 2,
                   "no variable 'axis'; did you mean 'axes'?");
    expect_failure("run flow.yaml --set input=1 --set axes=", 2, "flow.yaml:5:9: axes");
}

static void text_from_a_variable_stays_text(void **state) {
    (void)state;
    const char *flow = "vars: {b: no}\nsteps:\n- op: echo\n  note: <${a}> $${a} $5\n";
    expect_flow(flow, "--set 'a=${b} #c: [*d\nflag: true %n'" WITH_GUEST,
                "note = text:<${b} #c: [*d\\nflag: true %n> ${a} $5\n");
}

static void mistakes_have_a_line_and_a_column(void **state) {
    (void)state;
    write_counts();
    static const char *const cases[][2] = {
        {"", ":1:1: the workflow is empty"},
        {"- op: sum\n", ":1:1: a workflow is a map"},
        {"version: 2\nstages: []\n", ":1:10: unknown version '2'"},
        {"version: 1\nstep: []\n", ":2:1: a workflow has no key 'step'; did you mean 'steps'?"},
        {"version: 1\n", ":1:1: the workflow has no key 'steps'"},
        {"steps: []\n", ":1:8: the workflow has no steps"},
        {"steps:\n  op: sum\n", ":2:3: steps must be a list"},
        {"steps:\n- sum\n", ":2:3: a step must be a map, not 'sum'"},
        {"steps:\n- x: 1\n", ":2:3: the step has no key 'op'"},
        {"steps:\n- op: smu\n", ":2:7: unknown operation 'smu'; did you mean 'sum'?"},
        {"steps:\n- op: sum\n", ":2:3: sum needs 'x'"},
        {"steps:\n- op: sum\n  x: 1\n  ouput: a\n", ":4:3: sum has no key 'ouput'; did you mean "
                                                    "'output'?"},
        {"steps:\n- op: sum\n  x: 1\n  zzzzzz: a\n", ":4:3: sum has no key 'zzzzzz'; expected x, "},
        {"steps:\n- op: sum\n  x: 1\n  axes:\n", ":4:8: axes has no value"},
        {"steps:\n- op: sum\n  x: 1\n  dtype: flaot32\n", ":4:10: dtype cannot be 'flaot32'; did "
                                                          "you mean 'float32'?"},
        {"steps:\n- {op: sum, x: 1, backend: opemp}\n", ":2:28: backend cannot be 'opemp'; did you "
                                                        "mean 'openmp'?"},
        {"steps:\n- op: sum\n  x: {file: a.h5, datset: A}\n",
         ":3:19: x has no option 'datset'; did you mean 'dataset'?"},
        {"steps:\n- op: sum\n  x: {file: a.h5}\n", ":3:6: x needs 'dataset'"},
        {"steps:\n- op: sum\n  x: {value: 1, raw: no}\n  x.raw: no\n",
         ":4:3: x.raw is given twice"},
        {"steps:\n- op: sum\n  x: 1\n  output: {file: a.h5, dataset: s, chunk: 1}\n",
         ":4:36: output has no option 'chunk'; did you mean 'chunks'?"},
        {"steps:\n- op: sum\n  x:\n  - [1, 2]\n  - [3]\n", ":5:5: x is ragged"},
        {"steps:\n- {name: total, op: sum, x: 1}\n- {op: sum, x: totl}\n",
         ":3:16: 'totl' is not a file:/dataset, a literal or an earlier step; did you mean "
         "'total'?"},
        {"steps:\n- {op: sum, x: b}\n- {name: b, op: sum, x: 1}\n",
         ":2:16: a step can read only the steps above it"},
        {"steps:\n- {name: a, op: sum, x: 1}\n- {op: sum, x: a.b}\n", ":3:16: the step 'a' has no"},
        {"steps:\n- {name: a, op: sum, x: 1}\n- {name: a, op: sum, x: 1}\n",
         ":3:10: the step on line 2 is already named 'a'"},
        {"steps:\n- {name: inf, op: sum, x: 1}\n", ":2:10: 'inf' cannot name a step"},
        {"steps:\n- op: sum\n  x: counts.h5\n", ":3:6: 'counts.h5' needs a dataset"},
        {"steps:\n- op: sum\n  x: counts.h5:/cube\n  axes: 7\n", ":4:9: "},
        {"steps:\n- op: sum\n  x:\n    value: counts.h5:/cube\n    order: up\n", ":5:12: "},
        {"vars: {input: 1}\nsteps:\n- op: sum\n  x: ${inptu}\n",
         ":4:6: the variable 'inptu' is not set (--set inptu=...); did you mean 'input'?"},
        {"vars:\n  input:\nsteps:\n- op: sum\n  x: ${input}\n",
         ":5:6: the variable 'input' is not"},
        {"vars:\n  a: ${b}\n  b: ${a}\nsteps: ${a}\n",
         ":3:6: the variable 'a' is defined by itself"},
        {"vars: {a: [1]}\nsteps:\n- op: sum\n  x: ${a}:/A\n", ":4:6: the variable 'a' is a list"},
        {"steps:\n- op: sum\n  x: ${input\n", ":3:6: '${' needs"},
        {"steps:\n- op: sum\n\tx: 1\n", ":3:1: a tab"},
        {"steps:\n\t- op: sum\n", ":2:1: a tab"},
        {"steps:\n- op: sum\n  x: 1\n  x: 2\n", ":4:3: duplicate key 'x'; the first is on line 3"},
        {"steps:\n- {op: sum, x: ${input}:/A}\n", "put quotes around text with a variable"},
        {"steps:\n- {op: sum, x: 1, axes: 1,2}\n", ":2:25: inside { }, a comma ends the value; put "
                                                   "brackets around a list, as in 'axes: [1,2]'"},
        {"steps:\n- op: sum\n  x: a.h5: /A\n", ":3:10: mapping values are not allowed"},
        {"version:\u00a01\nsteps: []\n", "line 1 has a no-break space"},
        {"steps:\n- op: sum\n  x: [1, 2\n", "that starts on line 3"},
        {"steps:\n- op: sum\n  x: caf\xe9.h5:/A\n", ":3:10: invalid trailing UTF-8 octet"},
        {"steps:\n- op: sum\n  x: \"a\\0b\"\n", ":3:6: text cannot hold a NUL"},
        {"steps:\n- op: sum\n  x: !include a\n", ":3:6: the tag '!include'"},
        {"vars: &base {}\nsteps: *bsae\n", ":2:8: no anchor 'bsae' is defined above; did you mean"},
        {"steps: &self [*self]\n", ":1:15: no anchor 'self'"},
        {"steps: []\n---\nsteps: []\n", ":3:1: a second YAML document"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_text_file("flow.yaml", cases[i][0]);
        expect_failure("check flow.yaml", 2, cases[i][1]);
    }
}

/* ---- Limits ---------------------------------------------------------------------------------- */

static FILE *start_flow(const char *head, const char *repeated, int times) {
    FILE *flow = fopen("flow.yaml", "w");
    require(flow);
    fputs(head, flow);
    for (int i = 0; i < times; i++) {
        fputs(repeated, flow);
    }
    return flow;
}

static void size_nesting_and_steps_are_limited(void **state) {
    (void)state;
    fclose(start_flow("steps: [{op: sum, x: 1}]\n", "#234567\n", 1 << 19));
    expect_failure("run flow.yaml", 2, "limit of 4 MiB");
    fclose(start_flow("steps: ", "[", 1000000));
    expect_failure("run flow.yaml", 2, "limit of 64");
    fclose(start_flow("steps:\n", "- {op: sum, x: 1}\n", 10001));
    expect_failure("run flow.yaml", 2, ":10002:3: more steps than the limit of 10000");
    fclose(start_flow("steps:\n", "- {op: sum, x: 1}\n", 10000));
    assert_contains(expect_success("run flow.yaml").out, "\nstep 10000 = 1\n");
}

/* Variable N is made from two of variable N - 1, in one of these ways. */
static void expansion_is_limited(void **state) {
    (void)state;
    static const struct {
        const char *open, *between, *close, *refusal;
    } ways[] = {
        {"[*", ", *", "]", "expand to more than"},
        {"\"${", "}${", "}\"", "expand to more than"},
        {"[\"${", "}\", \"${", "}\"]", "expand to more than"},
        {"{<<: [*", ", *", "]}", "expand to more than"},
        {"[[[[*", "]]], ", "]", "limit of 64"},
    };
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        FILE *flow = start_flow("steps: ${v60}\nvars:\n", "", 0);
        fprintf(flow, "  v0: &v0 %s\n", ways[way].open[0] == '{' ? "{laugh: 1}" : "laugh");
        for (int i = 1; i <= 60; i++) {
            fprintf(flow, "  v%d: &v%d %sv%d%sv%d%s\n", i, i, ways[way].open, i - 1,
                    ways[way].between, i - 1, ways[way].close);
        }
        fclose(flow);
        expect_failure("run flow.yaml", 2, ways[way].refusal);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(forms_that_mean_the_same),
        scratch_test(variables_are_converted_to_the_declared_type),
        scratch_test(text_from_a_variable_stays_text),
        scratch_test(mistakes_have_a_line_and_a_column),
        scratch_test(size_nesting_and_steps_are_limited),
        scratch_test(expansion_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
