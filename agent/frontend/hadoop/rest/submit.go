package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
)

// whole is a number, which YARN also takes in quotes.
type whole int64

func (w *whole) UnmarshalJSON(text []byte) error {
	var number json.Number
	if err := json.Unmarshal(text, &number); err != nil || number == "" {
		return err
	}
	n, err := number.Int64()
	*w = whole(n)
	return err
}

// small saturates, so that a huge number is refused rather than wrapped.
func (w whole) small() *int32 { return new(int32(min(max(w, -1<<31), 1<<31-1))) }

// entries is YARN's form of a map.
type entries[V any] struct {
	Entry []struct {
		Key   string
		Value V
	}
}

type submission struct {
	ID          string  `json:"application-id"`
	Name        *string `json:"application-name"`
	Type        *string `json:"application-type"`
	Queue       *string
	Priority    whole
	Resource    struct{ Memory, VCores whole }
	Unmanaged   bool                   `json:"unmanaged-AM"`
	MaxAttempts whole                  `json:"max-app-attempts"`
	Validity    whole                  `json:"attempt-failures-validity-interval"`
	Tags        struct{ Tag []string } `json:"application-tags"`
	Labels      string                 `json:"app-node-label-expression"`
	Master      launchContext          `json:"am-container-spec"`
	// These two are refused if they are set.
	MasterLabels string `json:"am-container-node-label-expression"`
	Reservation  string `json:"reservation-id"`
	// The rest tune what muster does not have. website/spark.md lists them.
	KeepContainers json.RawMessage `json:"keep-containers-across-application-attempts"`
	CancelTokens   json.RawMessage `json:"cancel-tokens-when-complete"`
	LogAggregation json.RawMessage `json:"log-aggregation-context"`
	Blacklisting   json.RawMessage `json:"am-black-listing-requests"`
}

type launchContext struct {
	Commands    struct{ Command string }
	Environment entries[string]
	Resources   entries[localResource] `json:"local-resources"`
	ACLs        entries[string]        `json:"application-acls"`
	Credentials struct{ Tokens, Secrets entries[string] }
	Services    entries[string] `json:"service-data"`
}

type localResource struct {
	Resource, Type string
	Timestamp      whole
	// Size and Visibility tune YARN's cache, and Pattern is for a type that is refused.
	Size                whole
	Visibility, Pattern string
}

func newApp(ctx context.Context, r Request) (Reply, error) {
	issued, err := rpc.NewApplication.Call(ctx, r.Client, &structs.None{})
	return Reply{body: object{"application-id": issued.ID.String(), "maximum-resource-capability": size(issued.Sizes.Max)}}, err
}

func submitApp(ctx context.Context, r Request) (Reply, error) {
	s, badBody := decode[submission](r)
	id, badID := parseID(s.ID)
	master, badMaster := s.Master.convert()
	if err := cmp.Or(badBody, badID, badMaster); err != nil {
		return Reply{}, err
	}
	if s.Reservation != "" {
		return Reply{}, structs.Errorf(structs.Invalid, "muster has no reservations; remove reservation-id")
	}
	err := hadoop.Submit(ctx, r.Client, &pb.ApplicationSubmissionContext{
		ApplicationId: hadoop.ApplicationID(id), ApplicationName: s.Name, ApplicationType: s.Type, ApplicationTags: s.Tags.Tag,
		Queue: s.Queue, Priority: &pb.Priority{Priority: s.Priority.small()}, UnmanagedAm: &s.Unmanaged, MaxAppAttempts: s.MaxAttempts.small(),
		Resource:        &pb.Resource{Memory: new(int64(s.Resource.Memory)), VirtualCores: s.Resource.VCores.small()},
		AmContainerSpec: master, NodeLabelExpression: new(cmp.Or(s.Labels, s.MasterLabels)), AttemptFailuresValidityInterval: new(int64(s.Validity)),
	})
	return Reply{Status: http.StatusAccepted, Location: r.Base + prefix + "/apps/" + id.String()}, err
}

func (l launchContext) convert() (*pb.ContainerLaunchContext, error) {
	if len(l.Credentials.Tokens.Entry)+len(l.Credentials.Secrets.Entry) > 0 {
		return nil, structs.Errorf(structs.Invalid, "muster takes credentials only by Hadoop's own protocol; remove them")
	}
	c := &pb.ContainerLaunchContext{Command: []string{l.Commands.Command}}
	for _, e := range l.Services.Entry {
		c.ServiceData = append(c.ServiceData, &pb.StringBytesMap{Key: &e.Key})
	}
	for _, e := range l.Environment.Entry {
		c.Environment = append(c.Environment, &pb.StringStringMap{Key: &e.Key, Value: &e.Value})
	}
	for _, e := range l.ACLs.Entry {
		access, err := enums[pb.ApplicationAccessType]("VIEW_APP or MODIFY_APP", pb.ApplicationAccessType_value, "APPACCESS_", e.Key)
		if err != nil {
			return nil, err
		}
		c.ApplicationAcls = append(c.ApplicationAcls, &pb.ApplicationACLMap{AccessType: &access[0], Acl: &e.Value})
	}
	for _, e := range l.Resources.Entry {
		resource, err := e.Value.convert()
		if err != nil {
			return nil, structs.Errorf(structs.Invalid, "local resource %q: %v", e.Key, err)
		}
		c.LocalResources = append(c.LocalResources, &pb.StringLocalResourceMap{Key: &e.Key, Value: resource})
	}
	return c, nil
}

func (r localResource) convert() (*pb.LocalResource, error) {
	kind, err := enums[pb.LocalResourceType]("FILE or ARCHIVE", pb.LocalResourceType_value, "", cmp.Or(r.Type, "FILE"))
	if err != nil {
		return nil, err
	}
	from, err := url.Parse(r.Resource)
	if err != nil || from.RawQuery != "" || from.User != nil {
		return nil, structs.Errorf(structs.Invalid, "give a URL with neither a query nor a user")
	}
	port, _ := strconv.Atoi(from.Port()) // without one it is 0
	return &pb.LocalResource{
		Resource: &pb.URL{Scheme: &from.Scheme, Host: new(from.Hostname()), Port: whole(port).small(), File: &from.Path},
		Type:     &kind[0], Timestamp: new(int64(r.Timestamp)),
	}, nil
}
