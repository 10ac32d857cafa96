package main

import (
	"context"
	"fmt"
	"time"
)

var (
	registerRate    = figure{"Registrations, 192 clients", perSecond}
	registerLatency = figure{"One registration through a follower", "ms"}
	catalogMemory   = figure{"A server's memory with 50,000 instances", "MiB"}
)

const (
	writers = 192
	// Instances are dealt out over this many nodes and services.
	nodeCount, serviceCount = 1000, 500
)

func catalogTrial(start starter) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		c, err := start(ctx, b)
		if err != nil {
			return err
		}
		defer c.stop()
		return b.measureEach(ctx, c, measureReads, measureLookups, measureWatchers, measureFailover, measureRegisterLatency, measureRegisterRate)
	}
}

func (b *bench) measureEach(ctx context.Context, c *cluster, measures ...func(context.Context, *bench, *cluster) error) error {
	for _, measure := range measures {
		ctx, hangUp := context.WithCancel(ctx)
		err := c.settle(ctx)
		if err == nil {
			err = measure(ctx, b, c)
		}
		if hangUp(); err != nil {
			return err
		}
	}
	return nil
}

// register writes an instance with two tags, metadata and a check. A new version makes it a change.
func (c *client) register(node int, service, id string, version int) error {
	return c.write("/v1/catalog/register", registration(node, service, id, version))
}

func registration(node int, service, id string, version int) string {
	return fmt.Sprintf(`{"Node":"node-%[1]d","Address":"10.0.%[2]d.%[3]d",`+
		`"Service":{"ID":%[4]q,"Service":%[5]q,"Port":8080,"Tags":["primary","v1"],"Meta":{"version":"%09[6]d"}},`+
		`"Check":{"CheckID":"up:%[4]s","Name":"up","Status":"passing","ServiceID":%[4]q}}`, node, node/250, node%250+1, id, service, version)
}

// registerNth gives each service instances on many nodes, and each node instances of many services.
func (c *client) registerNth(n, version int) error {
	return c.register((n+n/nodeCount)%nodeCount, fmt.Sprint("service-", n%serviceCount), fmt.Sprint("instance-", n), version)
}

func registerNew(c *client, n int) error { return c.registerNth(n, 0) }

// expectRegistered checks some of the services, after the first count instances have been written.
func (c *cluster) expectRegistered(ctx context.Context, count int) error {
	for service := 0; service < serviceCount; service += serviceCount / 10 {
		instances, err := getJSON[[]instance](ctx, c, fmt.Sprintf("/v1/health/service/service-%d?passing", service))
		if err == nil {
			err = expectCount("instances", len(instances), (count-service+serviceCount-1)/serviceCount)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func measureRegisterRate(ctx context.Context, b *bench, c *cluster) error {
	l, err := c.httpLoad(ctx, writers, registerNew)
	if err != nil {
		return err
	}
	defer b.profile(ctx, c, "register")()
	if err := b.sampleRate(registerRate, c.name, l); err != nil {
		return err
	}
	return c.expectRegistered(ctx, l.made)
}

func measureRegisterLatency(ctx context.Context, b *bench, c *cluster) error {
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	follower, err := c.dial(ctx, leader+1)
	if err != nil {
		return err
	}
	n := 0
	return b.sampleLatency(registerLatency, c.name, 300, func() error {
		n++
		return follower.register(n%nodeCount, "lone", fmt.Sprint("lone-", n), 0)
	})
}

func memoryTrial(start starter) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		c, err := start(ctx, b)
		if err != nil {
			return err
		}
		defer c.stop()
		l, err := c.httpLoad(ctx, writers, registerNew)
		if err != nil {
			return err
		}
		if _, err := l.runCount(b.size(50_000)); err != nil {
			return err
		}
		b.noteMemory(ctx, catalogMemory, c.name, c)
		return c.expectRegistered(ctx, l.made)
	}
}

// noteMemory takes one sample of each server, three seconds from now.
func (b *bench) noteMemory(ctx context.Context, f figure, subject string, c *cluster) {
	pause(ctx, b.span(3*time.Second))
	for _, server := range c.servers {
		b.note(f, subject, server.self().anonymousMiB())
	}
}
