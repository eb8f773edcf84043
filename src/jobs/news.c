#include "jobs/news.h"

#include "base/text.h"
#include "sandbox/events.h"

static void tell(fp_job_news *news, const fp_job *job, int stream, const char *data, size_t size)
{
    json_int_t offset = news->told[stream];
    news->told[stream] += (int64_t)size;
    if (size > 0 && fp_events_are_wanted())
        fp_events_publish("output", &job->sandbox,
                          json_pack("{ss ss sI sI so}", "job_id", job->id, "stream",
                                    stream ? "stderr" : "stdout", "offset", offset, "next_offset",
                                    (json_int_t)news->told[stream], "data",
                                    json_stringn_nocheck(data, size)));
}

void fp_job_news_output(fp_job_news *news, const fp_job *job, int stream, const char *data,
                        size_t size)
{
    g_autoptr(GString) text =
        g_string_new_len(news->partial[stream], (gssize)news->partial_size[stream]);
    g_string_append_len(text, data, (gssize)size);
    size_t whole = fp_whole_characters(text->str, text->len);
    news->partial_size[stream] = text->len - whole;
    memcpy(news->partial[stream], text->str + whole, text->len - whole);
    tell(news, job, stream, text->str, whole);
}

void fp_job_news_state(fp_job_news *news, const fp_job *job)
{
    for (int stream = 0; stream < 2; stream++) {
        tell(news, job, stream, news->partial[stream], news->partial_size[stream]);
        news->partial_size[stream] = 0;
    }
    fp_events_publish("job", &job->sandbox,
                      json_pack("{ss ss sO?}", "job_id", job->id, "state",
                                fp_job_state_name(job->state), "exit_code",
                                json_object_get(job->result, "exit_code")));
}
