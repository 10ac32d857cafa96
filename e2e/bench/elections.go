package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"
)

var (
	elections    = figure{"Elections in five minutes", ""}
	enduringRate = figure{"Registrations in those minutes", perSecond}
)

// electionsTrial saturates the machine with writes. Each message between servers takes delay, each way.
func electionsTrial(delay time.Duration) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		subject, flags := "both cores busy", func(int) []string { return nil }
		if delay > 0 {
			stop, err := startRelays(delay)
			if err != nil {
				return err
			}
			defer stop()
			subject, flags = fmt.Sprint(delay, " between servers"), func(i int) []string { return []string{"-advertise", relayHost(i)} }
		}
		c, err := b.launchMuster(ctx, &cluster{name: "muster"}, flags)
		if err != nil {
			return err
		}
		defer c.stop()
		instances := b.size(50_000)
		l, err := c.httpLoad(ctx, writers, func(c *client, n int) error { return c.registerNth(n%instances, n) })
		if err != nil {
			return err
		}
		return b.countElections(c, subject, func(d time.Duration) error {
			rate, err := l.runFor(d)
			b.note(enduringRate, subject, rate)
			return err
		})
	}
}

// restingElectionsTrial has a leader begin and end its rest, again and again, while other work takes every core.
func restingElectionsTrial(ctx context.Context, b *bench) error {
	c, err := startMuster(ctx, b)
	if err != nil {
		return err
	}
	defer c.stop()
	return b.countElections(c, "at rest, beside other work", func(d time.Duration) error {
		var spinners sync.WaitGroup
		defer spinners.Wait()
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		for range runtime.NumCPU() {
			spinners.Go(func() {
				for ctx.Err() == nil { //nolint:revive // the condition does the work
				}
			})
		}
		for n := 0; pause(ctx, 3*time.Second); n++ {
			if err := c.writeWithin(context.WithoutCancel(ctx), n, time.Minute); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) countElections(c *cluster, subject string, during func(time.Duration) error) error {
	before, err := c.termsLed()
	if err != nil {
		return err
	}
	if err := during(b.span(5 * time.Minute)); err != nil {
		return err
	}
	after, err := c.termsLed()
	b.note(elections, subject, float64(after-before))
	return err
}

// termsLed counts, in the servers' logs, the times that one has taken over.
func (c *cluster) termsLed() (terms int, _ error) {
	for _, server := range c.servers {
		log, err := os.ReadFile(server.log)
		if err != nil {
			return 0, err
		}
		terms += strings.Count(string(log), "leading the cluster")
	}
	if terms == 0 {
		return 0, fmt.Errorf("no log tells of a leader:\n%s", c.servers[0].lastWords())
	}
	return terms, nil
}
