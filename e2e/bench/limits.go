package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/server/consensus"
)

// nullCommand makes this program an HTTP server that stores nothing, on the host that follows.
const nullCommand = "null"

// healthBytes is the size of muster's reply for the 100 instances.
const healthBytes = 66_000

// serveNull reads each request, and answers a write with true and a read with bytes that it has ready.
func serveNull(host string) error {
	replies := map[string][]byte{http.MethodPut: []byte("true"), http.MethodGet: []byte(strings.Repeat(" ", healthBytes))}
	return http.ListenAndServe(net.JoinHostPort(host, "8500"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the client checks what comes back
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(replies[r.Method])))
		_, _ = w.Write(replies[r.Method])
	}))
}

// limitsTrial measures what this machine allows any system, with the same clients.
func limitsTrial(ctx context.Context, b *bench) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	c := &cluster{name: "net/http, storing nothing", httpPort: "8500"}
	if _, err = b.launch(ctx, c, func(i int, _ string) []string { return []string{self, nullCommand, hosts[i]} }, func() (err error) {
		for i := 0; i < len(hosts) && err == nil; i++ {
			_, err = c.ask(ctx, i, http.MethodPut, "/", "")
		}
		return err
	}); err != nil {
		return err
	}
	defer c.stop()
	for _, row := range []struct {
		figure
		clients int
		call    func(*client, int) error
	}{
		{registerRate, writers, registerNew},
		{putRate, writers, put},
		{readRate, readers, func(c *client, _ int) error { return c.do(http.MethodGet, webHealth, "") }},
		{claimRate, claimers, func(c *client, _ int) error { return c.write("/", "{}") }},
	} {
		l, err := c.httpLoad(ctx, row.clients, row.call)
		if err != nil {
			return err
		}
		if err := b.sampleRate(row.figure, limitOf(c.name), l); err != nil {
			return err
		}
	}
	b.note(frozenTime, limitOf("the timeout"), float64(consensus.ElectionTimeout.Milliseconds()))
	b.note(catalogMemory, limitOf("the registrations as JSON"), float64(50_000*len(registration(nodeCount/2, "service-250", "instance-25000", 0)))/(1<<20))
	return b.measureSyncedWrite(ctx, c)
}

// measureSyncedWrite times the least that a write through a follower takes: calls to it, to the leader and to a voter, and one sync.
func (b *bench) measureSyncedWrite(ctx context.Context, c *cluster) error {
	server, err := c.dial(ctx, 0)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(c.dir, "synced"))
	if err != nil {
		return err
	}
	defer file.Close()
	page := make([]byte, os.Getpagesize())
	return b.sampleLatency(registerLatency, limitOf("three calls and a sync"), 300, func() error {
		_, err := file.WriteAt(page, 0)
		return errors.Join(registerNew(server, 0), registerNew(server, 0), registerNew(server, 0), err, file.Sync())
	})
}
