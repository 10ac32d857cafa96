package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/e2e/harness/relay"
)

// linkDelay is that of one way between two regions, which are then 80 ms apart.
const linkDelay = 40 * time.Millisecond

var peerWakeTime = figure{"A change until a peer's watcher has it, beyond the link's delay, with 10,000 exported instances", "ms"}

// peeringTrial has three servers export to a cluster of one.
func peeringTrial(ctx context.Context, b *bench) error {
	const peerHost = "127.0.1.4"
	c, err := startMuster(ctx, b)
	if err != nil {
		return err
	}
	defer c.stop()
	dir := filepath.Join(c.dir, "peer")
	peer := &process{log: dir + ".log", argv: []string{b.muster, "agent", "-server", "-bootstrap-expect", "1", "-datacenter", "dc2", "-bind", peerHost, "-client", peerHost, "-data-dir", dir}}
	if err := peer.start(); err != nil {
		return err
	}
	defer peer.kill()
	link, err := net.Listen("tcp", relayHost(0)+":8300")
	if err != nil {
		return err
	}
	var relaying sync.WaitGroup
	defer relaying.Wait()
	linked, unlink := context.WithCancel(ctx)
	defer unlink()
	relaying.Go(func() {
		slow := relay.Link{Delay: relay.Fixed(linkDelay)}
		slow.Streams(linked, link, func() (net.Conn, error) { return net.Dial("tcp", hosts[0]+":8300") })
	})
	exporter, noExporter := api.New(api.Config{Address: hosts[0] + ":8500"})
	importer, noImporter := api.New(api.Config{Address: peerHost + ":8500"})
	if err := errors.Join(noExporter, noImporter); err != nil {
		return err
	}
	if err := exportAll(ctx, c, exporter, importer, b.size(10_000)); err != nil {
		return err
	}
	writer, err := c.dial(ctx, 0)
	if err != nil {
		return err
	}
	defer writer.close()
	version := 0
	for range b.samples {
		var times []float64
		for range b.size(20) {
			version++
			took, err := timeImport(ctx, "http://"+peerHost+":8500/v1/health/service/"+watchedService+"?peer=dc1", fmt.Sprintf(`"%09d"`, version), func() error { return writer.register(0, watchedService, "s-0", version) })
			if err != nil {
				return err
			}
			times = append(times, float64(took-linkDelay)/float64(time.Millisecond))
		}
		b.note(peerWakeTime, "muster", slices.Max(times))
	}
	return nil
}

const watchedService = "service-0"

// exportAll registers instances in services of 100, and waits until the peer has them.
func exportAll(ctx context.Context, c *cluster, exporter, importer *api.Client, count int) error {
	l, err := c.httpLoad(ctx, 32, func(c *client, n int) error {
		return c.register(n%1000, fmt.Sprint("service-", n/100), fmt.Sprint("s-", n), 0)
	})
	if err != nil {
		return err
	}
	if _, err := l.runCount(count); err != nil {
		return err
	}
	token, err := exporter.GeneratePeeringToken(ctx, api.PeeringRequest{PeerName: "dc2", ServerExternalAddresses: []string{relayHost(0) + ":8300"}})
	if err == nil {
		_, err = exporter.SetExportedServices(ctx, api.ExportedServices{Services: []api.ExportedService{{Name: "*", Consumers: []api.Consumer{{Peer: "dc2"}}}}})
	}
	if err == nil {
		err = eventually(ctx, func() error {
			return importer.EstablishPeering(ctx, api.PeeringRequest{PeerName: "dc1", PeeringToken: token})
		})
	}
	if err != nil {
		return err
	}
	return eventually(ctx, func() error {
		p, err := importer.Peering(ctx, "dc1")
		return errors.Join(err, expectCount("imported instances", p.StreamStatus.ImportedInstances, count))
	})
}

// timeImport returns the time from the start of a write until a blocking query shows it.
func timeImport(ctx context.Context, url, want string, write func() error) (time.Duration, error) {
	get := func(index string) (next string, shows bool, _ error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, url+"&index="+index, nil) // the URL is valid
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", false, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return response.Header.Get("X-Consul-Index"), bytes.Contains(body, []byte(want)), err
	}
	index, _, err := get("0")
	if err != nil {
		return 0, err
	}
	written, began := make(chan error, 1), time.Now()
	go func() { written <- write() }()
	_, shows, err := get(index)
	took := time.Since(began)
	if err == nil && !shows {
		err = fmt.Errorf("the watcher woke without %s", want)
	}
	return took, errors.Join(err, <-written)
}
