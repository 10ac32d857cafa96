package sdk

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/muster-cluster/muster/rpc/agonesbeta"
	"github.com/muster-cluster/muster/structs"
)

// beta is Agones' counters and lists.
type beta struct {
	agonesbeta.UnimplementedSDKServer
}

func (beta) GetCounter(ctx context.Context, in *agonesbeta.GetCounterRequest) (*agonesbeta.Counter, error) {
	return counterView(current(ctx), in.Name)
}

func (beta) UpdateCounter(ctx context.Context, request *agonesbeta.UpdateCounterRequest) (*agonesbeta.Counter, error) {
	in := request.GetCounterUpdateRequest()
	action := structs.CounterAction{Capacity: optional(in.GetCapacity()), Count: optional(in.GetCount()), Add: in.GetCountDiff()}
	if action == (structs.CounterAction{}) {
		return nil, structs.Errorf(structs.Invalid, "the update of counter %q changes nothing; give count, capacity or countDiff", in.GetName())
	}
	g, err := gameOf(ctx).Update(func(g *structs.GameServer, _ structs.Time) error { return g.UpdateCounter(in.Name, action) })
	if err != nil {
		return nil, err
	}
	return counterView(g, in.Name)
}

func (beta) GetList(ctx context.Context, in *agonesbeta.GetListRequest) (*agonesbeta.List, error) {
	return listView(current(ctx), in.Name)
}

func (beta) UpdateList(ctx context.Context, in *agonesbeta.UpdateListRequest) (*agonesbeta.List, error) {
	if in.List == nil || in.UpdateMask == nil {
		return nil, structs.Errorf(structs.Invalid, "give a list, and an update_mask that names capacity, values or both")
	}
	paths := in.UpdateMask.Paths
	if len(paths) == 0 && len(in.List.Values) == 0 {
		paths = []string{"capacity"} // setListCapacity in Agones' Node SDK leaves its mask empty
	}
	var action structs.ListAction
	for _, path := range paths {
		switch path {
		case "name":
		case "capacity":
			action.Capacity = &in.List.Capacity
		case "values":
			action.Clear, action.Add = true, in.List.Values
		default:
			return nil, structs.Errorf(structs.Invalid, "update_mask names %.80q, but a list has only capacity and values", path)
		}
	}
	return updateList(ctx, in.List.Name, action, func(structs.GameList) error { return nil })
}

func (beta) AddListValue(ctx context.Context, in *agonesbeta.AddListValueRequest) (*agonesbeta.List, error) {
	return updateList(ctx, in.Name, structs.ListAction{Add: []string{in.Value}}, func(before structs.GameList) error {
		if before.Contains(in.Value) {
			return structs.Errorf(structs.Conflict, "list %q has %.80q already", in.Name, in.Value)
		}
		return nil
	})
}

func (beta) RemoveListValue(ctx context.Context, in *agonesbeta.RemoveListValueRequest) (*agonesbeta.List, error) {
	return updateList(ctx, in.Name, structs.ListAction{Remove: []string{in.Value}}, func(before structs.GameList) error {
		if !before.Contains(in.Value) {
			return structs.Errorf(structs.NotFound, "list %q does not have %.80q", in.Name, in.Value)
		}
		return nil
	})
}

// updateList applies the action unless check refuses the list as it was.
func updateList(ctx context.Context, name string, action structs.ListAction, check func(structs.GameList) error) (*agonesbeta.List, error) {
	g, err := gameOf(ctx).Update(func(g *structs.GameServer, _ structs.Time) error {
		before := g.Lists[name]
		if err := g.UpdateList(name, action); err != nil {
			return err
		}
		return check(before)
	})
	if err != nil {
		return nil, err
	}
	return listView(g, name)
}

func counterView(g *structs.GameServer, name string) (*agonesbeta.Counter, error) {
	counter, err := g.Counter(name)
	return &agonesbeta.Counter{Name: name, Count: counter.Count, Capacity: counter.Capacity}, err
}

func listView(g *structs.GameServer, name string) (*agonesbeta.List, error) {
	list, err := g.List(name)
	return &agonesbeta.List{Name: name, Capacity: list.Capacity, Values: list.Values}, err
}

func optional(n *wrapperspb.Int64Value) *int64 {
	if n == nil {
		return nil
	}
	return new(n.Value)
}

func (b beta) addRoutes(mux *http.ServeMux) {
	const counter, list = " /v1beta1/counters/{name}", " /v1beta1/lists/{name}"
	mux.Handle("GET"+counter, routeWith(fieldNames, func(r *http.Request, _ []byte, in *agonesbeta.GetCounterRequest) (*agonesbeta.Counter, error) {
		in.Name = r.PathValue("name")
		return b.GetCounter(r.Context(), in)
	}))
	mux.Handle("PATCH"+counter, routeWith(fieldNames, func(r *http.Request, _ []byte, in *agonesbeta.CounterUpdateRequest) (*agonesbeta.Counter, error) {
		in.Name = r.PathValue("name")
		return b.UpdateCounter(r.Context(), &agonesbeta.UpdateCounterRequest{CounterUpdateRequest: in})
	}))
	mux.Handle("GET"+list, routeWith(fieldNames, func(r *http.Request, _ []byte, in *agonesbeta.GetListRequest) (*agonesbeta.List, error) {
		in.Name = r.PathValue("name")
		return b.GetList(r.Context(), in)
	}))
	mux.Handle("PATCH"+list, routeWith(fieldNames, func(r *http.Request, body []byte, in *agonesbeta.List) (*agonesbeta.List, error) {
		in.Name = r.PathValue("name")
		return b.UpdateList(r.Context(), &agonesbeta.UpdateListRequest{List: in, UpdateMask: listMask(r, body)})
	}))
	mux.Handle("POST"+list, routeWith(fieldNames, func(r *http.Request, _ []byte, in *agonesbeta.AddListValueRequest) (*agonesbeta.List, error) {
		if name, ok := strings.CutSuffix(r.PathValue("name"), ":addValue"); ok {
			return b.AddListValue(r.Context(), &agonesbeta.AddListValueRequest{Name: name, Value: in.Value})
		}
		if name, ok := strings.CutSuffix(r.PathValue("name"), ":removeValue"); ok {
			return b.RemoveListValue(r.Context(), &agonesbeta.RemoveListValueRequest{Name: name, Value: in.Value})
		}
		return nil, structs.Errorf(structs.NotFound, "there is no route POST %s; end it in :addValue or :removeValue", r.URL.Path)
	}))
}

// listMask is the one in the query, or else names the fields that the body has. It is nil if there are none.
func listMask(r *http.Request, body []byte) *fieldmaskpb.FieldMask {
	for _, name := range []string{"update_mask", "updateMask"} {
		if paths := r.URL.Query().Get(name); paths != "" {
			return &fieldmaskpb.FieldMask{Paths: strings.Split(paths, ",")}
		}
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(body, &fields) // it is an object, or empty
	var paths []string
	for _, name := range []string{"capacity", "values"} {
		if _, given := fields[name]; given {
			paths = append(paths, name)
		}
	}
	if paths == nil {
		return nil
	}
	return &fieldmaskpb.FieldMask{Paths: paths}
}
