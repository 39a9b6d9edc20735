/* The model's tasks and timers. */
#include "records.h"

static uint64_t now_of(const struct model *model)
{
	return model->host.now(model->host.context);
}

static int run(struct rpost_endpoint *self, void *context)
{
	struct job *job = context;
	struct model *model = job->member->model;

	EXPECT(model, job, !PEEK(job->is_cancelled) && PEEK(job->releases) == 0);
	EXPECT(model, job, now_of(model) >= job->due_ns + PEEK(job->runs) * job->period_ns);
	EXPECT(model, job, RAISE(job->runs) == 0 || job->period_ns > 0);
	struct member *member = member_enter(self);

	EXPECT(model, job, member == job->member);
	EXPECT(model, member, PEEK(member->stops) == 0 || PEEK(member->stops_later));
	saw(SAW_TIMER_RAN);
	member_leave(member);
	return whim(model, 20) ? -ERANGE : 0;
}

static void release(void *context)
{
	struct job *job = context;

	EXPECT(job->member->model, job, RAISE(job->releases) == 0);
	EXPECT(job->member->model, job, PEEK(job->member->destroys) == 0);
}

void job_schedule(struct member *member)
{
	struct model *model = member->model;
	struct rpost_task task = RPOST_TASK_INIT;
	uint32_t index = RAISE(model->job_count);

	if (index >= JOBS_MAX)
		return;
	struct job *job = &model->jobs[index];

	task.run = run;
	task.release = release;
	task.context = job;
	task.delay_ns = draw(model, 3) ? draw_duration(model) : 0;
	task.period_ns = draw(model, 4) ? 0 : RPOST_MICROSECONDS(500) + draw_duration(model);
	job->member = member;
	job->due_ns = now_of(model) + task.delay_ns;
	job->period_ns = task.period_ns;
	int status = rpost_schedule(member->refs[member->node], &task, &job->timer);

	EXPECT(model, job,
	       status == 0 || status == -ENOENT || status == -ENOBUFS || status == -ESHUTDOWN);
	job->is_accepted = status == 0;
}

void job_cancel(struct job *job)
{
	if (job->is_accepted && rpost_timer_cancel(job->timer) == 0) {
		saw(SAW_TIMER_CANCELLED);
		POKE(job->is_cancelled, true);
	}
}

bool job_is_settled(const struct job *job)
{
	return !job->is_accepted || PEEK(job->releases) > 0 ||
	       (job->period_ns > 0 && PEEK(job->runs) > 0 && !PEEK(job->is_cancelled));
}

void job_audit(struct job *job)
{
	EXPECT(job->member->model, job, PEEK(job->releases) == job->is_accepted);
	EXPECT(job->member->model, job, job->is_accepted || PEEK(job->runs) == 0);
	saw_if(job->is_accepted && PEEK(job->runs) == 0 && !PEEK(job->is_cancelled),
	       SAW_TASK_DROPPED);
}
