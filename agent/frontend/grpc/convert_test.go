package grpcapi

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// filler gives every field a value that no other has. Since a flag has only one
// value to give, it sets just the flag with the given ordinal, or all if that is 0.
type filler struct{ next, flags, flag int }

func (f *filler) fill(v reflect.Value) {
	f.next++
	switch v.Kind() {
	case reflect.String:
		if v.SetString(fmt.Sprint("s", f.next)); v.Type() == reflect.TypeFor[structs.JSONObject]() {
			v.SetString(fmt.Sprintf(`{"a":[%d,true,null],"b":{"c":"d"}}`, f.next))
		}
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(f.next))
	case reflect.Uint64:
		v.SetUint(uint64(f.next))
	case reflect.Bool:
		f.flags++
		v.SetBool(f.flag == 0 || f.flag == f.flags)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		f.fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		f.fill(v.Index(0))
	case reflect.Map:
		key, value := reflect.ValueOf(fmt.Sprint("k", f.next)), reflect.New(v.Type().Elem()).Elem()
		f.fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for _, field := range v.Fields() {
			f.fill(field)
		}
	default:
		panic(fmt.Sprintf("cannot fill a %s", v.Type()))
	}
}

func (f *filler) instance() (instance view.CheckServiceNode) {
	f.fill(reflect.ValueOf(&instance).Elem())
	return instance
}

func TestEveryFieldSurvivesTheRoundTrip(t *testing.T) {
	for flag, flags := 0, 0; flag <= flags; flag++ {
		f := filler{flag: flag}
		want := f.instance()
		flags = f.flags
		var m musterv1.CheckServiceNode
		testutil.Must(t, proto.Unmarshal(must(proto.Marshal(instanceToProto(want)))(t), &m))
		node := nodeFromProto(m.Node)
		got := view.CheckServiceNode{Node: &node, Service: serviceFromProto(m.Service), Checks: structs.Each(m.Checks, checkFromProto)}

		// A caller can read the indexes and the peer but not write them, and sees neither owners nor a service's node.
		indexes := func(i *musterv1.RaftIndex) structs.RaftIndex {
			return structs.RaftIndex{CreateIndex: i.CreateIndex, ModifyIndex: i.ModifyIndex}
		}
		got.Node.RaftIndex, got.Service.RaftIndex = indexes(m.Node.RaftIndex), indexes(m.Service.RaftIndex)
		got.Checks[0].RaftIndex = indexes(m.Checks[0].RaftIndex)
		got.Node.PeerName, got.Service.PeerName, got.Checks[0].PeerName = m.Node.PeerName, m.Service.PeerName, m.Checks[0].PeerName
		want.Service.Node, want.Service.Owner, want.Checks[0].Owner = "", "", ""
		want.Checks[0].RecordedAt = 0 // Consul's message has no place for it
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("with flag %d set:\ngot  %+v %+v %+v\nwant %+v %+v %+v\nmessage %v",
				flag, got.Node, got.Service, got.Checks[0], want.Node, want.Service, want.Checks[0], &m)
		}
	}
}

func TestEveryMessageFieldIsFilled(t *testing.T) {
	alwaysEmpty := []protoreflect.Name{"Partition", "EnterpriseMeta"}
	var check func(protoreflect.Message)
	check = func(m protoreflect.Message) {
		fields := m.Descriptor().Fields()
		for i := 0; i < fields.Len() && m.Descriptor().ParentFile().Package() == "muster.v1"; i++ {
			switch field := fields.Get(i); {
			case m.Has(field) == slices.Contains(alwaysEmpty, field.Name()):
				t.Errorf("%s: set is %t", field.FullName(), m.Has(field))
			case !m.Has(field), field.Message() == nil, field.IsMap():
			case field.IsList():
				check(m.Get(field).List().Get(0).Message())
			default:
				check(m.Get(field).Message())
			}
		}
	}
	check(instanceToProto(new(filler).instance()).ProtoReflect())
}

func TestConfigWithANumberOutOfRange(t *testing.T) {
	if got, want := objectFromProto(objectToProto(`{"a":1e999,"b":2}`)), structs.JSONObject(`{"a":null,"b":2}`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func number(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

func nested(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), bytes.Join(parts, nil))
}

func text(field protowire.Number, value string) []byte { return nested(field, []byte(value)) }

// The bytes are put together by hand, with the numbers of Consul's pbservice.
func TestFieldNumbersAreConsuls(t *testing.T) {
	raw := slices.Concat(number(1, 42), nested(2,
		nested(1,
			text(1, "id"), text(2, "node"), text(3, "address"), text(4, "dc"),
			nested(5, text(1, "wan"), text(2, "far")), nested(6, text(1, "rack"), text(2, "r1")),
			nested(7, number(1, 5), number(2, 6)), text(8, "partition"), text(9, "peer"),
		),
		nested(2,
			text(1, "kind"), text(2, "web1"), text(3, "web"), text(4, "tag"), text(5, "own"),
			nested(6, text(1, "k"), text(2, "v")), number(7, 80), nested(8, number(1, 7), number(2, 2)), number(9, 1),
			nested(11, text(1, "db"), nested(6, text(3, "cache"), number(6, 9191))), nested(12, number(1, 1)),
			nested(14, number(1, 8), number(2, 9)), nested(15, text(1, "lan"), nested(2, text(1, "near"), number(2, 81))),
			nested(16, text(1, "namespace"), text(2, "partition")), text(17, "/socket"), text(18, "peer"),
		),
		nested(3,
			text(1, "node"), text(2, "check"), text(3, "name"), text(4, "passing"), text(5, "notes"), text(6, "output"),
			text(7, "web1"), text(8, "web"), text(9, "tag"), nested(10, text(1, "url")), nested(11, number(1, 3)), text(12, "http"),
		),
	), nested(2, nested(2, number(13, 1))))

	want := &musterv1.IndexedCheckServiceNodes{Index: 42, Nodes: []*musterv1.CheckServiceNode{{
		Node: &musterv1.Node{
			ID: "id", Node: "node", Address: "address", Datacenter: "dc",
			TaggedAddresses: map[string]string{"wan": "far"}, Meta: map[string]string{"rack": "r1"},
			RaftIndex: &musterv1.RaftIndex{CreateIndex: 5, ModifyIndex: 6}, Partition: "partition", PeerName: "peer",
		},
		Service: &musterv1.NodeService{
			Kind: "kind", ID: "web1", Service: "web", Tags: []string{"tag"}, Address: "own",
			Meta: map[string]string{"k": "v"}, Port: 80, Weights: &musterv1.Weights{Passing: 7, Warning: 2}, EnableTagOverride: true,
			Proxy: &musterv1.ConnectProxyConfig{
				DestinationServiceName: "db", Upstreams: []*musterv1.Upstream{{DestinationName: "cache", LocalBindPort: 9191}},
			},
			Connect: &musterv1.ServiceConnect{Native: true}, RaftIndex: &musterv1.RaftIndex{CreateIndex: 8, ModifyIndex: 9},
			TaggedAddresses: map[string]*musterv1.ServiceAddress{"lan": {Address: "near", Port: 81}},
			EnterpriseMeta:  &musterv1.EnterpriseMeta{Namespace: "namespace", Partition: "partition"}, SocketPath: "/socket", PeerName: "peer",
		},
		Checks: []*musterv1.HealthCheck{{
			Node: "node", CheckID: "check", Name: "name", Status: "passing", Notes: "notes", Output: "output",
			ServiceID: "web1", ServiceName: "web", ServiceTags: []string{"tag"},
			Definition: &musterv1.HealthCheckDefinition{HTTP: "url"}, RaftIndex: &musterv1.RaftIndex{CreateIndex: 3}, Type: "http",
		}},
	}, {Service: &musterv1.NodeService{LocallyRegisteredAsSidecar: true}}}}
	if got := must(proto.Marshal(want))(t); !bytes.Equal(got, raw) {
		t.Errorf("got  %x\nwant %x", got, raw)
	}
}
