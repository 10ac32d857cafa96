package api

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// Submit starts an independent run of a job and its pipeline. It returns once that is recorded.
func (c *Client) Submit(ctx context.Context, job string, request RunRequest) (Submitted, error) {
	return put[Submitted](ctx, c, "/v1/application/"+job+"/submit", request)
}

// IsRun reports whether the application's name stands for a whole run.
func (a *Application) IsRun() bool { return a.Run != nil && a.Run.Name == a.Name }

// decisiveStep names the job of a run that has failed, or else one that it waits for. It returns "" if there is none.
func (c *Client) decisiveStep(ctx context.Context, run string) string {
	steps, _, _ := c.Pipeline(ctx, run, Query{}) // without them, its first job will do
	unfinished := map[string]bool{}
	for _, s := range steps {
		if unfinished[s.Name] = s.State != StateSucceeded; s.State == StateFailed {
			return s.Name
		}
	}
	for _, s := range steps {
		if unfinished[s.Name] && !slices.ContainsFunc(s.After, func(name string) bool { return unfinished[name] }) {
			return s.Name
		}
	}
	return ""
}

// Runs lists those of a job that are on record, oldest first.
func (c *Client) Runs(ctx context.Context, job string, q Query) ([]Run, uint64, error) {
	return get[[]Run](ctx, c, "/v1/application/"+job+"/runs", q.values())
}

// Pipeline lists, by name, a job and those of its user's that After joins it with. It is empty for anything but a job.
func (c *Client) Pipeline(ctx context.Context, job string, q Query) ([]Step, uint64, error) {
	return get[[]Step](ctx, c, "/v1/application/"+job+"/pipeline", q.values())
}

// ReportQuery selects from the accounts. What is left out selects all of the last 30 days, by queue, user and application.
type ReportQuery struct {
	// From and To are dates in UTC, such as "2030-01-02", and both count.
	From, To string
	// By lists any of "day", "queue", "user" and "application".
	By []string
	// Queue takes in those below it.
	Queue, User, Application string
}

// Report adds up what containers have reserved and used, in the queues that the token may read.
func (c *Client) Report(ctx context.Context, q ReportQuery) (UsageReport, error) {
	values := url.Values{}
	setGiven(values, map[string]string{"from": q.From, "to": q.To, "by": strings.Join(q.By, ","), "queue": q.Queue, "user": q.User, "application": q.Application})
	report, _, err := get[UsageReport](ctx, c, "/v1/report", values)
	return report, err
}
