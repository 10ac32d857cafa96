package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	jobTime         = figure{"A job of 200 runs of true", "ms"}
	startTime       = figure{"From submit to a process's start", "ms"}
	containerMemory = figure{"Memory added for each of 100 containers", "MiB"}
)

const shortRuns = 200

// orchestrator is a cluster whose first server is also its one worker.
type orchestrator struct {
	*cluster
	// submit starts a job. progress blocks until its counts may have changed since index.
	submit   func(c *client, job string, count int, command ...string) error
	progress func(c *client, job string, index int) (counts, error)
	remove   func(c *client, job string) error
}

type counts struct{ Running, Succeeded, Failed int }

func workTrial(start func(context.Context, *bench) (*orchestrator, error)) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		o, err := start(ctx, b)
		if err != nil {
			return err
		}
		defer o.stop()
		c, err := o.dial(ctx, 0)
		if err != nil {
			return err
		}
		w := &worker{orchestrator: o, client: c}
		if _, err := w.runJob(1, "/bin/true"); err != nil { // the first has the worker to wait for
			return err
		}
		if err := b.sample(startTime, o.name, func() (float64, error) { return w.timeStarts(ctx, b.size(7)) }); err != nil {
			return err
		}
		if err := w.weigh(ctx, b); err != nil {
			return err
		}
		return b.sample(jobTime, o.name, func() (float64, error) {
			if err := o.settle(ctx); err != nil {
				return 0, err
			}
			return w.runJob(b.size(shortRuns), "/bin/true")
		})
	}
}

type worker struct {
	*orchestrator
	client *client
	jobs   int
}

// startJob returns the job's name once its counts are as wanted.
func (w *worker) startJob(count int, wanted counts, command ...string) (string, error) {
	w.jobs++
	job := fmt.Sprint("job-", w.jobs)
	err := w.submit(w.client, job, count, command...)
	for got, index := (counts{}), 0; err == nil && got != wanted; index = w.client.index {
		if got, err = w.progress(w.client, job, index); got.Failed > 0 {
			err = fmt.Errorf("%s has failed: %s", job, w.client.body.Bytes())
		}
	}
	return job, err
}

func (w *worker) runJob(count int, command ...string) (milliseconds float64, _ error) {
	began := time.Now()
	_, err := w.startJob(count, counts{Succeeded: count}, command...)
	return millisecondsSince(began), err
}

// timeStarts returns the median time until a process reads the clock.
func (w *worker) timeStarts(ctx context.Context, count int) (float64, error) {
	dir, err := openTempDir(w.dir, "starts-")
	if err = cmp.Or(err, os.Chmod(dir, 0o777)); err != nil {
		return 0, err
	}
	var times []float64
	for i := range count {
		if err := w.settle(ctx); err != nil {
			return 0, err
		}
		path, began := filepath.Join(dir, fmt.Sprint(i)), time.Now()
		if _, err := w.runJob(1, "/bin/sh", "-c", "exec /bin/date +%s%N >"+path); err != nil {
			return 0, err
		}
		text, err := os.ReadFile(path)
		started := time.Unix(0, int64(number(strings.TrimSpace(string(text)))))
		if err != nil || started.Before(began) {
			return 0, fmt.Errorf("the process wrote %q: %w", text, err)
		}
		times = append(times, started.Sub(began).Seconds()*1000)
	}
	return median(times), nil
}

// weigh takes one sample only, since a runtime that has grown once does not grow again.
func (w *worker) weigh(ctx context.Context, b *bench) error {
	count := b.size(100)
	pause(ctx, b.span(3*time.Second))
	before, _ := w.runtimeMiB()
	job, err := w.startJob(count, counts{Running: count}, "/bin/sleep", "1000")
	if err != nil {
		return err
	}
	pause(ctx, b.span(3*time.Second))
	after, sleepers := w.runtimeMiB()
	b.note(containerMemory, w.name, (after-before)/float64(count))
	return cmp.Or(expectCount("containers", sleepers, count), w.clear(ctx, job))
}

// clear removes a job of sleepers, and waits until they have gone.
func (w *worker) clear(ctx context.Context, job string) error {
	if err := w.remove(w.client, job); err != nil {
		return err
	}
	return eventually(ctx, func() error {
		_, sleepers := w.runtimeMiB()
		return expectCount("containers", sleepers, 0)
	})
}

// runtimeMiB weighs the worker's agent and all its descendants, other than the containers.
func (w *worker) runtimeMiB() (sum float64, sleepers int) {
	for _, t := range w.servers[0].family() {
		if t.name == "sleep" {
			sleepers++
		} else {
			sum += t.anonymousMiB()
		}
	}
	return sum, sleepers
}
