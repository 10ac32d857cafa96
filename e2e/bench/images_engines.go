package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/muster-cluster/muster/api"
)

func startMusterEngine(ctx context.Context, b *bench, image string) (*engine, error) {
	o, err := startMusterWorker(ctx, b)
	if err != nil {
		return nil, err
	}
	c, err := o.dial(ctx, 0)
	if err != nil {
		o.stop()
		return nil, err
	}
	var fleets []string
	return &engine{
		name: o.name, processes: o.servers[0].family, settle: func() error { return o.settle(ctx) },
		start: func(port int) error {
			fleets = append(fleets, fmt.Sprint("web-", port))
			return submitSpec(c, api.Spec{Kind: api.Fleet, Name: fleets[len(fleets)-1], Template: api.Template{
				Image: image, Command: serveOn(80), Ports: []api.Port{{Name: "http", Static: port, To: 80}}, ShutdownDelay: new(api.Duration(0)),
			}})
		},
		stop: func() (err error) {
			defer o.stop()
			for _, fleet := range fleets {
				err = cmp.Or(err, o.remove(c, fleet))
			}
			// Their links must be gone before the keeper is killed.
			return cmp.Or(err, eventually(ctx, func() error {
				_, servers := overheadMiB(o.servers[0].family())
				return expectCount("containers", servers, 0)
			}), o.settle(ctx))
		},
	}, nil
}

func runTool(ctx context.Context, argv ...string) (string, error) {
	output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).Output()
	if failed := new(exec.ExitError); errors.As(err, &failed) {
		err = fmt.Errorf("%q: %w\n%s", argv, err, failed.Stderr)
	}
	return strings.TrimSpace(string(output)), err
}

// quietSpell gives what a start leaves to do time to end.
const quietSpell = 200 * time.Millisecond

func (b *bench) rest(ctx context.Context) func() error {
	return func() error {
		pause(ctx, b.span(quietSpell))
		return ctx.Err()
	}
}

// startPodman gives it a store of its own, and the runtime that muster has.
func startPodman(ctx context.Context, b *bench, image string) (*engine, error) {
	dir := filepath.Join(b.dir, "podman")
	podman := func(args ...string) (string, error) {
		return runTool(context.WithoutCancel(ctx), slices.Concat([]string{
			"podman", "--root", dir + "/root", "--runroot", dir + "/run", "--tmpdir", dir + "/tmp", "--network-config-dir", dir + "/networks",
			"--runtime", "runc", "--cgroup-manager", "cgroupfs", "--events-backend", "none",
		}, args)...)
	}
	var monitors []int
	_, err := podman("pull", "--tls-verify=false", image)
	return &engine{
		name: "Podman", settle: b.rest(ctx),
		start: func(port int) error {
			pidFile := fmt.Sprintf("%s/%d.pid", dir, port)
			// By default it raises these limits, which not every machine lets it.
			_, err := podman(append([]string{
				"run", "--detach", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096", "--conmon-pidfile", pidFile,
				"--publish", fmt.Sprintf("%s:%d:80", hosts[0], port), image,
			}, serveOn(80)...)...)
			pid, missing := os.ReadFile(pidFile)
			monitors = append(monitors, number(strings.TrimSpace(string(pid))))
			return cmp.Or(err, missing)
		},
		processes: func() []task { return familyOf(monitors...) },
		stop: func() error {
			_, err := podman("rm", "--all", "--force", "--time", "0")
			return err
		},
	}, err
}

// startRunc gives it a directory that is unpacked already, and the machine's network, since it can map no port.
func startRunc(ctx context.Context, b *bench, _ string) (*engine, error) {
	dir := filepath.Join(b.dir, "runc")
	program, err := os.ReadFile(busybox)
	if err = cmp.Or(err, os.MkdirAll(dir+"/rootfs/bin", 0o755), os.WriteFile(dir+"/rootfs"+busybox, program, 0o755)); err != nil {
		return nil, err
	}
	var spec specs.Spec
	_, err = runTool(ctx, "runc", "spec", "--bundle", dir)
	text, missing := os.ReadFile(dir + "/config.json")
	if err = cmp.Or(err, missing, json.Unmarshal(text, &spec)); err != nil {
		return nil, err
	}
	spec.Process.Terminal = false
	spec.Linux.Namespaces = slices.DeleteFunc(spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.NetworkNamespace })
	var runs []*process
	return &engine{
		name: "runc", settle: b.rest(ctx),
		start: func(port int) error {
			id := fmt.Sprint(filepath.Base(b.dir), "-", port)
			spec.Process.Args = serveOn(port)
			text, err := json.Marshal(spec)
			runs = append(runs, &process{argv: []string{"runc", "--root", dir + "/state", "run", "--bundle", dir, id}, log: dir + "/log"})
			return cmp.Or(err, os.WriteFile(dir+"/config.json", text, 0o600), runs[len(runs)-1].start())
		},
		processes: func() (all []task) {
			for _, run := range runs {
				all = append(all, run.family()...)
			}
			return all
		},
		stop: func() (err error) {
			for _, run := range runs {
				_, failure := runTool(context.WithoutCancel(ctx), "runc", "--root", dir+"/state", "delete", "--force", run.argv[len(run.argv)-1])
				run.kill()
				err = cmp.Or(err, failure)
			}
			return err
		},
	}, nil
}
