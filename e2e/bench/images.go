package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var (
	firstReplyTime = figure{"From the start of a cached image to its first reply", "ms"}
	imageMemory    = figure{"Memory added for each of 20 containers of an image", "MiB"}
)

// busybox is Debian's static one, and all that the image has.
const busybox = "/bin/busybox"

func serveOn(port int) []string { return []string{busybox, "httpd", "-f", "-p", fmt.Sprint(port)} }

// engine is a way to run an image.
type engine struct {
	name string
	// start has a container answer on that port of hosts[0], now or soon.
	start func(port int) error
	// processes returns the containers' and all that stay beside them.
	processes func() []task
	// settle waits until the last start is over, and stop removes everything.
	settle, stop func() error
}

func imageTrial(start func(ctx context.Context, b *bench, image string) (*engine, error)) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) (err error) {
		server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
		defer server.Close()
		image, err := pushBusybox(server.Listener.Addr().String() + "/busybox")
		if err != nil {
			return err
		}
		e, err := start(ctx, b, image)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, e.stop()) }()
		port := 10000
		next := func() (float64, error) {
			port++
			return e.timeFirstReply(ctx, port)
		}
		if _, err := next(); err != nil { // this one fills the cache
			return err
		}
		count := b.size(20)
		before, _ := overheadMiB(e.processes())
		if err := b.sampleTimes(count, firstReplyTime, e.name, next); err != nil {
			return err
		}
		pause(ctx, b.span(3*time.Second))
		after, servers := overheadMiB(e.processes())
		b.note(imageMemory, e.name, (after-before)/float64(count))
		return expectCount("containers", servers, count+1)
	}
}

func (e *engine) timeFirstReply(ctx context.Context, port int) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	began, started := time.Now(), make(chan error, 1)
	go func() {
		err := e.start(port)
		if started <- err; err != nil {
			cancel()
		}
	}()
	// A call that comes before the port is mapped may hang, so none is waited on for long.
	client := http.Client{Timeout: 20 * time.Millisecond, Transport: &http.Transport{DisableKeepAlives: true}}
	for pause(ctx, 2*time.Millisecond) {
		if reply, err := client.Head(fmt.Sprintf("http://%s:%d%s", hosts[0], port, busybox)); err == nil {
			took := millisecondsSince(began)
			return took, cmp.Or(reply.Body.Close(), expectCount("as the status", reply.StatusCode, http.StatusOK), <-started, e.settle())
		}
	}
	return 0, cmp.Or(<-started, ctx.Err())
}

// overheadMiB weighs all but the programs in the containers, which it counts.
func overheadMiB(processes []task) (sum float64, servers int) {
	for _, t := range processes {
		if t.name == "busybox" {
			servers++
		} else {
			sum += t.anonymousMiB()
		}
	}
	return sum, servers
}

// pushBusybox returns the image's name, with its digest.
func pushBusybox(repository string) (string, error) {
	program, err := os.ReadFile(busybox)
	if err != nil {
		return "", err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err = w.WriteHeader(&tar.Header{Name: busybox[1:], Mode: 0o755, Size: int64(len(program))})
	_, _ = w.Write(program) // Close reports its failure
	if err = cmp.Or(err, w.Close()); err != nil {
		return "", err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	if err != nil {
		return "", err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return "", err
	}
	tag, tagErr := name.NewTag(repository)
	digest, err := image.Digest()
	if err = cmp.Or(err, tagErr); err != nil {
		return "", err
	}
	return repository + "@" + digest.String(), remote.Write(tag, image)
}
