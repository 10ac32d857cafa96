package sdk

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/muster-cluster/muster/rpc/carriersdk"
	"github.com/muster-cluster/muster/structs"
)

const carrierGRPC, carrierHTTP = "CARRIER_SDK_GRPC_PORT", "CARRIER_SDK_HTTP_PORT"

func TestCarrierByGRPC(t *testing.T) {
	f := serve(t, testGame("loaded"), Options{})
	client, ctx := carriersdk.NewSDKClient(f.dial(carrierGRPC)), t.Context()
	stream, err := client.WatchGameServer(ctx, &carriersdk.Empty{})
	must(t, err)
	next := func(_ *carriersdk.Empty, err error) *carriersdk.GameServer {
		t.Helper()
		must(t, err)
		g, err := stream.Recv()
		must(t, err)
		return g
	}
	expect(t, next(nil, nil).Status.State, "Running")
	expect(t, next(client.SetLabel(ctx, &carriersdk.KeyValue{Key: "any key", Value: "a b"})).ObjectMeta.Labels["carrier.ocgi.dev/sdk-any key"], "a b")
	expect(t, next(client.SetAnnotation(ctx, &carriersdk.KeyValue{Key: "k", Value: "v"})).ObjectMeta.Annotations["carrier.ocgi.dev/sdk-k"], "v")
	expect(t, next(client.SetCondition(ctx, &carriersdk.KeyValue{Key: "loaded", Value: "true"})).Status.Conditions[0].Status, "False")
	expect(t, next(client.SetCondition(ctx, &carriersdk.KeyValue{Key: "loaded", Value: "True"})).Status.Conditions[0].Status, "True")
	f.drain()
	expect(t, next(nil, nil).Spec.Constraints[0].Type, "NotInService")
	last := next(client.SetCondition(ctx, &carriersdk.KeyValue{Key: "retired", Value: "True"}))
	expect(t, last.Status.State, "Exited")
	got, err := client.GetGameServer(ctx, &carriersdk.Empty{})
	must(t, err)
	expect(t, proto.Equal(got, last), true)
}

func TestCarrierByHTTP(t *testing.T) {
	f := serve(t, testGame("loaded"), Options{})
	nextLine := f.watchLines(carrierHTTP)
	const first = `{"objectMeta":{"name":"g1","namespace":"default","uid":"g1","resourceVersion":"0","generation":"3",` +
		`"creationTimestamp":"100","deletionTimestamp":"0","annotations":{},` +
		`"labels":{"carrier.ocgi.dev/gameserverset":"arena-3","carrier.ocgi.dev/squad":"arena"}},` +
		`"spec":{"constraints":[],"readinessGates":["loaded"],"deletableGates":["retired"]},` +
		`"status":{"state":"Running","address":"10.0.0.1","nodeName":"n1","loadBalancerStatus":{"ingress":[` +
		`{"ip":"192.0.2.1","ports":[{"containerPort":7000,"externalPort":7000,"containerPortRange":null,"externalPortRange":null,"protocol":"UDP","name":"game"}]},` +
		`{"ip":"192.0.2.1","ports":[{"containerPort":null,"externalPort":null,"containerPortRange":{"minPort":7001,"maxPort":7004},` +
		`"externalPortRange":{"minPort":7001,"maxPort":7004},"protocol":"TCP","name":"voice"}]}]},"conditions":[]}}`
	expect(t, f.call(carrierHTTP, "GET /gameserver", nil), "200 "+first)
	expect(t, nextLine(), `{"result":`+first+"}\n")
	f.drain()
	expectIn(t, nextLine(), `"constraints":[{"type":"NotInService","effective":true,"message":"scaled down","timeAdded":"200"}]`)
	f.script(carrierHTTP, [][2]string{
		{`PUT /metadata/label {"key":"map","valeu":"dust"}`, `unknown field \"valeu\"`},
		{`PUT /metadata/label {"key":"map","value":"dust"}`, `200 {}`},
		{`PUT /metadata/annotation {"key":"note","value":"hi"}`, `200 {}`},
		{`PUT /condition {"key":"loaded","value":"True"}`, `200 {}`},
		{`GET /gameserver`, `"carrier.ocgi.dev/sdk-map":"dust"`},
		{`GET /gameserver`, `"carrier.ocgi.dev/sdk-note":"hi"`},
		{`GET /gameserver`, `{"type":"loaded","status":"True","lastProbeTime":"`},
		{`PUT /condition {"value":"True"}`, `400 {"code":3,"message":"Must provide condition name","details":[]}`},
		{`PUT /condition {"key":`, `400 {"code":3,`},
		{`PUT /metadata/annotation {"key":"k","value":"` + strings.Repeat("v", structs.MaxGameBytes) + `"}`, `the limit is 65536`},
		{`POST /ready {}`, `404 {"code":5,`},
	})
}

// fieldsAt returns the values at a path of field numbers: a message or a string as it is, and a number as its varint.
func fieldsAt(t *testing.T, message []byte, path ...protowire.Number) (values [][]byte) {
	t.Helper()
	if len(path) == 0 {
		return [][]byte{message}
	}
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		must(t, protowire.ParseError(length))
		value := message[protowire.SizeTag(number):length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if message = message[length:]; number == path[0] {
			values = append(values, fieldsAt(t, value, path[1:]...)...)
		}
	}
	return values
}

// An Empty keeps whatever it is sent as unknown fields, so these calls owe nothing to our .proto.
func TestCarrierFieldNumbers(t *testing.T) {
	f := serve(t, testGame("loaded"), Options{})
	conn := f.dial(carrierGRPC)
	call := func(method, request string) []byte {
		var in, out emptypb.Empty
		in.ProtoReflect().SetUnknown([]byte(request))
		must(t, conn.Invoke(t.Context(), "/carrier.dev.sdk.SDK/"+method, &in, &out))
		return out.ProtoReflect().GetUnknown()
	}
	call("SetLabel", "\x0a\x01l\x12\x01m")
	call("SetAnnotation", "\x0a\x01a\x12\x01b")
	call("SetCondition", "\x0a\x06loaded\x12\x04True")
	f.drain()
	_, err := f.Update(always(func(g *structs.GameServer, _ structs.Time) {
		g.Conditions[0].ProbedAt, g.Conditions[0].ChangedAt = at(151), at(150)
		g.MarkUnhealthy("silent", at(300))
	}))
	must(t, err)
	raw := call("GetGameServer", "")

	type path = []protowire.Number
	number := func(n uint64) string { return string(protowire.AppendVarint(nil, n)) }
	for _, field := range []struct {
		path path
		want string
	}{
		{path{1, 1}, "g1"}, {path{1, 2}, "default"}, {path{1, 3}, "g1"}, {path{1, 4}, "5"}, {path{1, 5}, number(3)},
		{path{1, 6}, number(100)}, {path{1, 7}, number(300)},
		{path{1, 8, 1}, "carrier.ocgi.dev/sdk-a"}, {path{1, 8, 2}, "b"}, {path{1, 9, 1}, "carrier.ocgi.dev/sdk-l"}, {path{1, 9, 2}, "m"},
		{path{2, 1, 1}, "NotInService"}, {path{2, 1, 2}, number(1)}, {path{2, 1, 3}, "scaled down"}, {path{2, 1, 4}, number(200)},
		{path{2, 2}, "loaded"}, {path{2, 3}, "retired"},
		{path{3, 1}, "Failed"}, {path{3, 2}, "10.0.0.1"}, {path{3, 3}, "n1"}, {path{3, 4, 1, 1}, "192.0.2.1"},
		{path{3, 4, 1, 2, 1, 1}, number(7000)}, {path{3, 4, 1, 2, 2, 1}, number(7000)},
		{path{3, 4, 1, 2, 3, 1}, number(7001)}, {path{3, 4, 1, 2, 3, 2}, number(7004)},
		{path{3, 4, 1, 2, 4, 1}, number(7001)}, {path{3, 4, 1, 2, 4, 2}, number(7004)},
		{path{3, 4, 1, 2, 5}, "UDP"}, {path{3, 4, 1, 2, 6}, "game"},
		{path{3, 5, 1}, "loaded"}, {path{3, 5, 2}, "True"}, {path{3, 5, 3}, number(151)}, {path{3, 5, 4}, number(150)}, {path{3, 5, 5}, "silent"},
	} {
		got := fieldsAt(t, raw, field.path...)
		if !slices.ContainsFunc(got, func(value []byte) bool { return bytes.Equal(value, []byte(field.want)) }) {
			t.Errorf("field %v holds %q, want %q", field.path, got, field.want)
		}
	}
}
