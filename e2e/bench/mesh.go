package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/spiffe"
)

var (
	meshThroughput = figure{"MiB through one connection and two proxies", perSecond}
	meshLatency    = figure{"What two proxies add to a round trip", "µs"}
	meshConnect    = figure{"A new connection through two proxies, with one round trip", "µs"}
	meshMemory     = figure{"The proxy's memory for each idle container", "MiB"}
)

// echoCommand runs the program behind the proxies. It repeats what it gets, or after sinkByte counts it.
const echoCommand, sinkByte = "echo", 0xff

// The addresses of the program, of the proxy beside it, and of the one beside its caller.
const programAddress, publicAddress, localAddress = "127.0.1.2:9000", "127.0.1.2:9443", "127.0.1.1:9001"

func serveEcho(address string) error {
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			go func() { // it ends with the connection
				defer conn.Close()
				buffer, isSink, count := make([]byte, 256<<10), false, 0
				for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
					if isSink, count = isSink || buffer[0] == sinkByte, count+n; !isSink {
						_, _ = conn.Write(buffer[:n]) // the caller checks what it gets
					} else if buffer[n-1] == 0 {
						fmt.Fprintln(conn, count)
					}
				}
			}()
		}
	}
	return err
}

type dialer func() (net.Conn, error)

func dialerOf(address string) dialer {
	return func() (net.Conn, error) { return net.Dial("tcp", address) }
}

func roundTrip(conn net.Conn) error {
	sent, got := bytes.Repeat([]byte("x"), 100), make([]byte, 100)
	_, unsent := conn.Write(sent)
	if _, err := io.ReadFull(conn, got); cmp.Or(unsent, err) != nil || !bytes.Equal(got, sent) {
		return cmp.Or(unsent, err, errors.New("the echo differs"))
	}
	return nil
}

func (dial dialer) once() error {
	conn, err := dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	return roundTrip(conn)
}

func medianMicroseconds(times int, step func() error) (float64, error) {
	took := make([]float64, times)
	for i := range took {
		began := time.Now()
		if err := step(); err != nil {
			return 0, err
		}
		took[i] = millisecondsSince(began) * 1000
	}
	return median(took), nil
}

func (dial dialer) latency(times int) (float64, error) {
	conn, err := dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return medianMicroseconds(times, func() error { return roundTrip(conn) })
}

func (dial dialer) throughput(mebibytes int) (float64, error) {
	conn, err := dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	began, piece, count := time.Now(), bytes.Repeat([]byte{sinkByte}, 1<<20), 0
	for range mebibytes {
		if _, err := conn.Write(piece); err != nil {
			return 0, err
		}
	}
	_, unsent := conn.Write([]byte{0})
	if _, err := fmt.Fscanln(conn, &count); cmp.Or(unsent, err) != nil || count != mebibytes<<20+1 {
		return 0, cmp.Or(unsent, err, fmt.Errorf("%d bytes have arrived", count))
	}
	return float64(mebibytes) / time.Since(began).Seconds(), nil
}

// proxies starts two, and returns how to call the program through them.
type proxies func(ctx context.Context, b *bench, program string, start func(argv ...string) error) (name string, _ dialer, stop func(), _ error)

func meshTrial(startProxies proxies) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		var started []*process
		defer func() {
			for _, p := range started {
				p.kill()
			}
		}()
		start := func(argv ...string) error {
			started = append(started, &process{argv: argv, log: filepath.Join(b.dir, "mesh.log")})
			return started[len(started)-1].start()
		}
		program := filepath.Join(b.dir, "echo") // where a container can run it
		self, err := os.ReadFile("/proc/self/exe")
		if err = cmp.Or(err, os.WriteFile(program, self, 0o755), start(program, echoCommand, programAddress)); err != nil {
			return err
		}
		name, dial, stop, err := startProxies(ctx, b, program, start)
		if stop != nil {
			defer stop()
		}
		if err != nil {
			return err
		} else if err := eventually(ctx, dial.once); err != nil {
			return fmt.Errorf("%w\n%s", err, started[0].lastWords())
		}
		return cmp.Or(
			b.sample(meshThroughput, name, func() (float64, error) { return dial.throughput(b.size(1024)) }),
			b.sample(meshLatency, name, func() (float64, error) {
				direct, unreached := dialerOf(programAddress).latency(b.size(10_000))
				through, err := dial.latency(b.size(10_000))
				return through - direct, cmp.Or(unreached, err)
			}),
			b.sample(meshConnect, name, func() (float64, error) { return medianMicroseconds(b.size(300), dial.once) }),
		)
	}
}

func consulProxies(ctx context.Context, b *bench, _ string, start func(...string) error) (string, dialer, func(), error) {
	c := &cluster{httpPort: "8500"}
	settings, err := b.writeFile("consul.hcl", consulTuning)
	if err = cmp.Or(err, start("consul", "agent", "-dev", "-log-level", "warn", "-bind", hosts[0], "-client", hosts[0], "-config-file", settings)); err == nil {
		err = eventually(ctx, func() error { _, err := c.ask(ctx, 0, http.MethodGet, "/v1/agent/connect/ca/leaf/db", ""); return err })
	}
	proxy := func(flags ...string) error {
		return start(append([]string{"consul", "connect", "proxy", "-log-level", "warn", "-http-addr", hosts[0] + ":8500"}, flags...)...)
	}
	return "Consul", dialerOf(localAddress), nil, cmp.Or(err,
		proxy("-service", "db", "-service-addr", programAddress, "-listen", publicAddress, "-register"), proxy("-service", "app", "-upstream", "db:"+localAddress))
}

// haproxies have the same kind of key as muster's, and leave all else at its default.
func haproxies(_ context.Context, b *bench, _ string, start func(...string) error) (string, dialer, func(), error) {
	root, rootKey, err := spiffe.NewAuthority("bench", time.Now(), time.Hour)
	authority, unread := spiffe.OpenAuthority(root, rootKey)
	if err = cmp.Or(err, unread); err != nil {
		return "", nil, nil, err
	}
	key, encoded := spiffe.NewKey()
	public, _ := x509.MarshalPKIXPublicKey(key.Public()) // it knows the curve
	leaf, unsigned := authority.SignLeaf(spiffe.ID{TrustDomain: "bench", Datacenter: "dc1", Service: "db"}, public, time.Now(), time.Hour)
	rootFile, noRoot := b.writeFile("root.pem", root)
	leafFile, noLeaf := b.writeFile("leaf.pem", leaf+encoded)
	err = cmp.Or(unsigned, noRoot, noLeaf)
	secure := fmt.Sprintf(" ssl crt %s ca-file %s verify required", leafFile, rootFile)
	for i, ends := range [][2]string{{publicAddress + secure, programAddress}, {localAddress, publicAddress + secure}} {
		file, unwritten := b.writeFile(fmt.Sprint("haproxy-", i), fmt.Sprintf(
			"global\nmaxconn 1000\nlisten db\nmode tcp\ntimeout connect 5s\ntimeout client 1m\ntimeout server 1m\nbind %s\nserver next %s\n", ends[0], ends[1]))
		err = cmp.Or(err, unwritten, start("haproxy", "-db", "-f", file))
	}
	return "HAProxy", dialerOf(localAddress), nil, err
}

// musterProxies measures their memory too.
func musterProxies(ctx context.Context, b *bench, program string, _ func(...string) error) (_ string, _ dialer, stop func(), _ error) {
	c, err := startMuster(ctx, b)
	if err != nil {
		return "", nil, nil, err
	}
	client, err := api.New(api.Config{Address: hosts[0] + ":8500"})
	if err != nil {
		return "", nil, c.stop, err
	}
	run := func(name string, node, count int, command ...string) (ready []api.Container, _ error) {
		cpu := map[bool]int64{true: 1, false: 1000}[name == "idle"] // the program gets the weight that the peers' has
		_, err := client.Apply(ctx, api.Spec{
			Kind: api.Fleet, Name: name, Count: &count, Placing: api.Placing{Constraints: []api.Constraint{{Key: "node", In: []string{fmt.Sprint("s", node)}}}},
			Template: api.Template{
				Command: command, Resources: api.Resources{MilliCPU: cpu, MemoryBytes: 64 << 20}, ShutdownDelay: new(api.Duration),
				Ports: []api.Port{{Name: "echo", To: 80, Allow: []string{"app"}}}, Upstreams: []api.MeshUpstream{{Name: "db"}},
			},
		})
		return ready, cmp.Or(err, eventually(ctx, func() (err error) {
			ready, _, err = client.Containers(ctx, name, api.Query{})
			if ready = slices.DeleteFunc(ready, func(c api.Container) bool { return !c.Ready }); len(ready) != count {
				return cmp.Or(err, fmt.Errorf("%d of %s are ready", len(ready), name))
			}
			return nil
		}))
	}
	remove := func(name string) error {
		_ = client.Delete(ctx, name, true) // it may not be there
		return eventually(ctx, func() error {
			if _, _, err := client.Application(ctx, name, api.Query{}); api.CodeOf(err) != api.NotFound {
				return cmp.Or(err, errors.New(name+" is still there"))
			}
			return nil
		})
	}
	stop = func() {
		_ = cmp.Or(remove("db"), remove("app"), remove("idle")) // or their cgroups would outlast them
		c.stop()
	}
	_, noProgram := run("db", 1, 1, program, echoCommand, ":80")
	app, noCaller := run("app", 0, 1, "sleep", "600")
	_, noIdle := run("idle", 2, 1, "sleep", "600")
	if err := cmp.Or(noProgram, noCaller, noIdle); err != nil {
		return "", nil, stop, err
	}
	memory := func() (sum float64) {
		for _, t := range c.servers[2].family() {
			if t.name == "muster-proxy" {
				sum += t.anonymousMiB()
			}
		}
		return sum
	}
	first, more := memory(), b.size(100)
	_, err = run("idle", 2, 1+more, "sleep", "600")
	b.note(meshMemory, "muster", (memory()-first)/float64(more))
	b.note(figure{"The proxy's memory with one container", "MiB"}, "muster", first)
	return "muster", func() (conn net.Conn, err error) {
		gone := network.Within(app[0].Process.PID, func() { conn, err = net.Dial("tcp", "127.1.0.1:80") })
		return conn, cmp.Or(gone, err)
	}, stop, cmp.Or(err, remove("idle"), c.settle(ctx))
}
