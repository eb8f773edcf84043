/* What commands print and leave behind. */
#include <math.h>

#include "base/text.h"
#include "code/protocol.h"
#include "code/transcript.h"
#include "fuzz.h"
#include "limits/kernel_text.h"
#include "limits/processes.h"
#include "rollout/grading/reward.h"
#include "tasks/commands.h"
#include "tasks/diagnosis.h"

#define ID "0123456789abcdef0123456789abcdef"
#define MARK FP_MARK_LEAD ID

static json_t *transcribe(fuzz_bytes rest, uint8_t pace)
{
    fp_frames frames[] = { fp_frames_new(&(fp_id){ ID }), fp_frames_new(&(fp_id){ ID }) };
    g_auto(fp_transcript) transcript = fp_transcript_new(40, NULL);
    transcript.frames = frames;
    transcript.output[0].log_error = ENOSPC; /* spares each run a log file */
    while (rest.size > 0) {
        fuzz_bytes piece = next_piece(&rest, pace);
        fp_transcript_add(&transcript, 0, piece.data, piece.size);
    }
    fp_transcript_flush(&transcript);
    g_autoptr(GString) text = fp_capture_text(&transcript.output[0]);
    json_t *result =
        json_pack("{so sO sb si}", "stdout", json_stringn_nocheck(text->str, text->len), "files",
                  transcript.files, "done", transcript.done[0], "status", transcript.status);
    fp_transcript_report(&transcript, result);
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        fp_frames_clear(&frames[i]);
    return result;
}

FUZZ(code_frames)
{
    uint8_t pace = take_byte();
    fuzz_bytes output = take_rest();
    g_autoptr(json_t) whole = transcribe(output, 0), pieces = transcribe(output, pace);
    MUST(json_object_get(whole, "results") && json_equal(whole, pieces));
    must_be_json(whole);
    return json_is_true(json_object_get(whole, "done"));
}

SEEDS(code_frames)
{
    SEED_JSON("\5caf\xc3\xa9" MARK "={'type':'started'}\n" MARK "<{'type':'res\n" MARK
              "+ult',\n" MARK ">'text':'" ID ID "','json':[1],'is_main_result':true}\n" MARK
              "={'type':'error','name':'E','value':'v','traceback':'t'}\n" MARK
              "={'type':'file','path':'a','content':'YQ=='}\n" MARK
              "={'type':'done','status':1}\n" FP_MARK_LEAD "01");
}

FUZZ(printable)
{
    fuzz_bytes text = take_rest();
    g_autoptr(GString) shown = g_string_new(NULL);
    fp_append_printable(shown, text.data, text.size, "");
    must_be_printable(shown->str);
    MUST(strlen(shown->str) == shown->len);
    MUST(text.size - fp_whole_characters(text.data, text.size) < 4);
    return true;
}

SEEDS(printable)
{
    SEED("\033[2J caf\xc3\xa9 \xe2\x80\x8b \xc2\x9b \xff", "\xf0\x9f");
}

FUZZ(reward)
{
    const char *text = take_text();
    g_autoptr(json_t) grade = json_object();
    MUST(fp_answer_matches(text, text));
    fp_answer_matches(text, take_text());
    if (!succeeded(fp_reward_read(text, grade, fuzz_err) == 0))
        return false;
    json_t *reward = json_object_get(grade, "reward");
    MUST(json_is_null(reward) || (json_is_real(reward) && isfinite(json_real_value(reward))));
    must_be_json(grade);
    return true;
}

SEEDS(reward)
{
    SEED(" 0.5\n", "0.5");
    SEED_JSON("{'reward': 1, 'style': 0.25}");
}

FUZZ(diagnosis)
{
    const char *script = take_text();
    if (strlen(script) > 4096) /* shell_judge tries long ones, and reads each only once */
        return false;
    g_autoptr(json_t) step =
        json_pack("{ss s{so}}", "tool", "shell", "args", "command", fp_json_bytes(script));
    g_autoptr(json_t) envelope = json_pack("{s{si so ss}}", "result", "exit_code", 1, "stderr",
                                           fp_json_bytes(take_text()), "stdout", "");
    g_autoptr(json_t) finding = fp_diagnose(step, envelope);
    must_be_json(finding);
    fp_step_add_sudo(step);
    must_be_json(step);
    return true;
}

SEEDS(diagnosis)
{
    SEED("sudo apt-get update && apt-get install -y jq; systemctl start x", "Permission denied\n");
    SEED("sudo echo a > /etc/a", "bash: /etc/a: Permission denied\n");
    SEED("sudo -n true", "sudo: a password is required\n");
    SEED("ls | grep a", "");
}

/* The kernel writes these files, but a process chooses its name. */
FUZZ(proc)
{
    const char *name = take_text();
    g_autofree char *stat =
        g_strdup_printf("7 (%.63s) S 1 7 7 0 -1 0 0 0 0 0 10 20 30 40 20 0 3 0\n", name);
    g_autofree char *escaped = g_strescape(name, NULL);
    g_autofree char *status = g_strdup_printf(
        "Name:\t%.63s\nRssAnon:\t 8 kB\nRssShmem:\t 4 kB\nVmPTE:\t 1 kB\nVmSwap:\t 2 kB\n",
        escaped);
    write_work_file("7/stat", stat, strlen(stat));
    write_work_file("7/status", status, strlen(status));
    g_autoptr(GArray) processes = fp_processes_list(work_folder());
    const fp_process *found = fp_processes_find(processes, 7);
    MUST(found && found->parent == 1 && found->threads == 3 && found->private_memory == 10 << 10);
    const char *text = take_text();
    fp_kernel_field(text, "oom_kill ");
    return fp_kernel_lists(text, "memory");
}

SEEDS(proc)
{
    SEED("keep-1) S 9\nRssAnon: 1", "cpu,memory\noom_kill 2\n");
}
