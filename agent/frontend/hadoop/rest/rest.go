// Package rest translates YARN's REST API, in JSON. The HTTP server supplies
// the caller's credential and the limits.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const prefix = "/ws/v1/cluster"

// appFilters ends with deSelects, which can name only what no reply here has.
const appFilters = "?state&states&finalStatus&user&queue&name&applicationTypes&applicationTags&limit" +
	"&startedTimeBegin&startedTimeEnd&finishedTimeBegin&finishedTimeEnd&deSelects"

// Routes holds the handlers by pattern, in the syntax of http.ServeMux, with the query parameters that each reads.
var Routes = map[string]Handler{
	"GET /cluster":                             getInfo, // by which clients pick a server
	"GET " + prefix:                            getInfo,
	"GET " + prefix + "/info":                  getInfo,
	"GET " + prefix + "/metrics":               getMetrics,
	"GET " + prefix + "/scheduler":             getScheduler,
	"GET " + prefix + "/nodes?states":          listNodes,
	"GET " + prefix + "/nodes/{id}":            getNode,
	"GET " + prefix + "/apps" + appFilters:     listApps,
	"POST " + prefix + "/apps":                 submitApp,
	"POST " + prefix + "/apps/new-application": newApp,
	"GET " + prefix + "/apps/{id}":             getApp,
	"GET " + prefix + "/apps/{id}/state":       getState,
	"PUT " + prefix + "/apps/{id}/state":       putState,
	"GET " + prefix + "/apps/{id}/appattempts": listAttempts,
}

// Request is one call, whose body has been read.
type Request struct {
	Client *rpc.Client
	// Base is the scheme and host that the caller used, and ID the path's parameter.
	Base, ID string
	Query    url.Values
	Body     []byte
}

// Reply is an answer. A Status of 0 is 200.
type Reply struct {
	Status   int
	Location string
	body     object
}

// object is JSON that is only ever written.
type object = map[string]any

// Handler answers a route.
type Handler func(context.Context, Request) (Reply, error)

// Serve answers a caller who has a right to some queue.
func (h Handler) Serve(ctx context.Context, w http.ResponseWriter, r Request) {
	credential := rpc.CredentialOf(ctx)
	credential.User = cmp.Or(r.Query.Get("user.name"), credential.User)
	ctx = rpc.WithCredential(ctx, credential)
	var reply Reply
	_, err := rpc.Sizes.Call(ctx, r.Client, &structs.None{})
	if err == nil {
		reply, err = h(ctx, r)
	}
	if err != nil {
		reply = failure(err)
	}
	if reply.Location != "" {
		w.Header().Set("Location", reply.Location)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	if reply.body != nil {
		_ = json.NewEncoder(w).Encode(reply.body) // it fails only if the caller has gone
	}
}

func failure(err error) Reply {
	const webapp = "org.apache.hadoop.yarn.webapp."
	status, class := http.StatusInternalServerError, webapp+"WebAppException"
	switch structs.CodeOf(err) {
	case structs.Invalid, structs.Conflict, structs.TooLarge:
		status, class = http.StatusBadRequest, webapp+"BadRequestException"
	case structs.Denied:
		status, class = http.StatusForbidden, webapp+"ForbiddenException"
	case structs.NotFound:
		status, class = http.StatusNotFound, webapp+"NotFoundException"
	case structs.Unavailable, structs.Overloaded:
		status = http.StatusServiceUnavailable
	}
	return Reply{Status: status, body: object{"RemoteException": object{
		"exception": class[len(webapp):], "javaClassName": class, "message": err.Error(),
	}}}
}

func decode[T any](r Request) (body T, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return body, structs.Errorf(structs.Invalid, "the body is not the JSON that this call takes: %v", err)
	} else if len(bytes.TrimSpace(r.Body[decoder.InputOffset():])) > 0 {
		return body, structs.Errorf(structs.Invalid, "the body has more after its JSON object")
	}
	return body, nil
}

// values reads a parameter that may be repeated, or hold a list with commas.
func (r Request) values(names ...string) (values []string) {
	for _, name := range names {
		for _, list := range r.Query[name] {
			values = append(values, strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == ' ' })...)
		}
	}
	return values
}

// enums reads names that Hadoop's schema spells with a prefix.
func enums[E ~int32](what string, numbers map[string]int32, prefix string, names ...string) (values []E, _ error) {
	for _, name := range names {
		number, known := numbers[prefix+strings.ToUpper(name)]
		if !known {
			return nil, structs.Errorf(structs.Invalid, "%q is not %s", name, what)
		}
		values = append(values, E(number))
	}
	return values, nil
}

func list[R any](ctx context.Context, r Request, method rpc.Read[structs.None, R]) (R, error) {
	all, _, err := method.Call(ctx, r.Client, &structs.None{}, rpc.Options{})
	return all, err
}

func size(r structs.Resources) object {
	return object{"memory": int64(r.Memory / structs.MiB), "vCores": int64(r.CPU / structs.Core)}
}
