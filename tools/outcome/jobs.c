#include "tools/outcome/jobs.h"

#include "tools/util/text.h"

static void add_job(json_t *list, const Record *job)
{
    RunSummary summary;
    tool_summary_skim(&summary, job);
    json_array_append_new(list,
                          json_pack("{si si ss so}", "job", job->job_number, "size", job->size,
                                    "outcome", tool_summary_outcome_name(summary.outcome),
                                    "summary", tool_json_take(tool_summary_headline(&summary))));
    tool_summary_free(&summary);
}

json_t *tool_jobs_json(const Record *record)
{
    json_t *list = json_array();
    for (int number = 1; number <= record->job_count; number++) {
        Record job;
        if (format_record_open_job(&job, record, number)) {
            add_job(list, &job);
            format_record_close(&job);
        }
    }
    return list;
}

void tool_jobs_print(const Record *record)
{
    if (record->job_count == 1)
        return;
    json_t *list = tool_jobs_json(record);
    for (size_t i = 0; i < json_array_size(list); i++) {
        int number = 0;
        const char *summary = "";
        json_unpack(json_array_get(list, i), "{si ss}", "job", &number, "summary", &summary);
        tool_text_row(i ? "" : "jobs",
                      base_format("job-%d%s: %s", number,
                                  number == record->job_number ? " (shown)" : "", summary));
    }
    json_decref(list);
}

void tool_jobs_print_prefix(FILE *out, const Record *record)
{
    if (record->job_count > 1)
        fprintf(out, "job %d of %d: ", record->job_number, record->job_count);
}
