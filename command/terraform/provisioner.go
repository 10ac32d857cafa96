package terraform

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-plugin"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/api"
	pb "github.com/muster-cluster/muster/rpc/provisionerpb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

const (
	// maxLineBytes is where a line without an end is cut.
	maxLineBytes = 64 << 10
	// endTimeout bounds the wait for an interrupted container to end.
	endTimeout = time.Minute
)

// oneOff is the part of a job's settings that a provisioner takes.
type oneOff struct{ outline []workload.Outline }

func newOneOff() oneOff {
	taken := []string{"command", "env", "env_kv", "image", "image_auth_kv", "entrypoint", "queue", "cpu", "memory", "user", "grace", "time_limit"}
	return oneOff{slices.DeleteFunc(workload.SpecOutline(), func(o workload.Outline) bool { return !slices.Contains(taken, o.Name) })}
}

func (p oneOff) fields() fields {
	return slices.Concat(settingFields(p.outline), fields{
		{name: "node", of: cty.String, about: "The name or the address of the node to run on. By default a `connection` block's `host`, or else any"},
		{name: "timeout", of: cty.String, about: "How long to wait for a node to take it. By default `\"10m\"`"},
	}, connectionFields())
}

func (p oneOff) job(config object) (api.Spec, error) {
	name := cty.StringVal("provision-" + strings.ToLower(rand.Text()[:8]))
	spec, invalid := workload.ReadSpec(structs.Job, p.outline, settingsOnly(p.outline, config.with(object{"name": name})))
	spec.Transient = true
	_, badTimeout := timeoutOf(config)
	job, err := recode[api.Spec](spec)
	return job, errors.Join(invalid, badTimeout, checkName(config, "node", "node"), checkConnection(config), err)
}

// run runs one container, and passes each line of its output to say.
func (p oneOff) run(ctx context.Context, config object, host string, say func(line string)) error {
	job, err := p.job(config)
	if err != nil {
		return err
	}
	client, err := connect(config)
	if err != nil {
		return err
	}
	defer client.Close()
	follower := api.Follower{Client: client, Note: func(format string, args ...any) { say(fmt.Sprintf(format, args...)) }}
	timeout, _ := timeoutOf(config) // job has checked it
	if host = cmp.Or(config.text("node"), host); host != "" {
		nodes, err := awaitWorkers(ctx, follower, host, timeout)
		if err != nil {
			return err
		}
		job.Constraints = []api.Constraint{{Key: structs.NodeKey, In: nodes}}
	}
	stdout, stderr := &lineWriter{say: say}, &lineWriter{say: say}
	exit, err := follower.Run(ctx, job, timeout, stdout, stderr)
	stdout.flush()
	stderr.flush()
	switch {
	case ctx.Err() != nil:
		return awaitEnd(follower, job.Name)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no node took it within the timeout of %s", timeout)
	case err == nil && (exit.Code != 0 || exit.Message != ""):
		return fmt.Errorf("job %s: %s", job.Name, (*structs.Exit)(exit))
	}
	return err
}

// awaitWorkers names the nodes that take work, and have that name or address.
// It waits for one, since the machine may be what Terraform has just made.
func awaitWorkers(ctx context.Context, f api.Follower, host string, timeout time.Duration) (nodes []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	missing := fmt.Sprintf("no node that takes work, and that the token may see, has the name or address %q", host)
	note := sync.OnceFunc(func() { f.Note("%s; waiting for one", missing) })
	read := func(q api.Query) ([]api.Worker, uint64, error) { return f.Client.Workers(ctx, q) }
	err := api.Follow(ctx, f, read, func(workers []api.Worker) (bool, error) {
		for _, w := range workers {
			if strings.EqualFold(w.Node, host) || w.Address == host {
				nodes = append(nodes, w.Node)
			}
		}
		if len(nodes) == 0 {
			note()
		}
		return len(nodes) > 0, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s, after the timeout of %s; `muster members` lists the nodes", missing, timeout)
	}
	return nodes, err
}

// awaitEnd keeps Terraform from exiting while the container of a deleted job is still there.
func awaitEnd(follower api.Follower, job string) error {
	ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
	defer cancel()
	if err := ignoreMissing(follower.Application(ctx, job, func(*api.Application) (bool, error) { return false, nil })); err != nil {
		return fmt.Errorf("it was interrupted, and the container may be running still; see `muster status %s`", job)
	}
	return errors.New("it was interrupted, and the container has ended")
}

// lineWriter cuts a stream into lines of text.
type lineWriter struct {
	say     func(string)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		if w.partial = append(w.partial, line...); bytes.HasSuffix(line, []byte("\n")) || len(w.partial) >= maxLineBytes {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.say(strings.TrimRight(string(w.partial), "\r\n"))
		w.partial = w.partial[:0]
	}
}

// provisionerPlugin serves tfplugin5.Provisioner, which no library does.
type provisionerPlugin struct{ plugin.NetRPCUnsupportedPlugin }

func (provisionerPlugin) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

func (provisionerPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	p := &provisioner{}
	p.stopped, p.end = context.WithCancel(context.Background())
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "tfplugin5.Provisioner",
		Methods:     []grpc.MethodDesc{unary("GetSchema", p.getSchema), unary("ValidateProvisionerConfig", p.validate), unary("Stop", p.stop)},
		Streams:     []grpc.StreamDesc{{StreamName: "ProvisionResource", Handler: p.provision, ServerStreams: true}},
	}, nil)
	return nil
}

func unary[Request, Response any](name string, answer func(*Request) *Response) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		req := new(Request)
		if err := decode(req); err != nil {
			return nil, err
		}
		return answer(req), nil
	}}
}

type provisioner struct {
	// stopped ends with Stop. Terraform leaves the streams open, to hear how their work ended.
	stopped context.Context
	end     context.CancelFunc
}

func (*provisioner) getSchema(*pb.Empty) *pb.GetSchemaResponse {
	return &pb.GetSchemaResponse{Provisioner: &pb.Schema{Block: &pb.Block{Attributes: structs.Each(newOneOff().fields(), func(f field) *pb.Attribute {
		return &pb.Attribute{Name: f.name, Type: must(f.of.MarshalJSON()), Description: f.about, Optional: true, Sensitive: f.sensitive}
	})}}}
}

func (*provisioner) validate(req *pb.ValidateRequest) *pb.ValidateResponse {
	run := newOneOff()
	config, err := decodeDynamic(req.GetConfig(), run.fields().valueType())
	if err == nil {
		_, err = run.job(run.fields().complete(config))
	}
	return &pb.ValidateResponse{Diagnostics: diagnostics("Invalid provisioner setting", err)}
}

func (p *provisioner) stop(*pb.Empty) *pb.StopResponse {
	p.end()
	return &pb.StopResponse{}
}

func (p *provisioner) provision(_ any, stream grpc.ServerStream) error {
	var req pb.ProvisionRequest
	if err := stream.RecvMsg(&req); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(p.stopped)
	defer cancel()
	defer context.AfterFunc(stream.Context(), cancel)()
	run := newOneOff()
	config, badConfig := decodeDynamic(req.GetConfig(), run.fields().valueType())
	connection, badConnection := decodeDynamic(req.GetConnection(), textMap)
	err := cmp.Or(badConfig, badConnection)
	if err == nil {
		err = run.run(ctx, run.fields().complete(config), connection.text("host"), func(line string) {
			_ = stream.SendMsg(&pb.ProvisionResponse{Output: asUTF8(line)}) // a broken stream ends ctx
		})
	}
	if err == nil {
		return nil
	}
	return stream.SendMsg(&pb.ProvisionResponse{Diagnostics: diagnostics("The container did not succeed", err)})
}

// asUTF8 makes any output fit for a protobuf string.
func asUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func decodeDynamic(encoded *pb.DynamicValue, t cty.Type) (_ object, err error) {
	var value cty.Value
	if packed := encoded.GetMsgpack(); len(packed) > 0 {
		value, err = msgpack.Unmarshal(packed, t)
	} else if text := encoded.GetJson(); len(text) > 0 {
		value, err = ctyjson.Unmarshal(text, t)
	}
	return objectOf(value), err
}

func diagnostics(summary string, err error) []*pb.Diagnostic {
	return structs.Each(problems(err), func(problem error) *pb.Diagnostic {
		d := &pb.Diagnostic{Severity: pb.Diagnostic_ERROR, Summary: summary, Detail: asUTF8(problem.Error())}
		if place := placeOf(problem); len(place) > 0 {
			d.Attribute = &pb.AttributePath{Steps: []*pb.AttributePath_Step{{AttributeName: place[0].(cty.GetAttrStep).Name}}}
		}
		return d
	})
}
