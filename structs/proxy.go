package structs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
)

// Proxy configures a proxy that a caller runs, such as Consul's. muster's own needs none.
type Proxy struct {
	DestinationServiceName string           `codec:"destination_name,omitempty" json:",omitempty"`
	DestinationServiceID   string           `codec:"destination_id,omitempty" json:",omitempty"`
	LocalServiceAddress    string           `codec:"local_address,omitempty" json:",omitempty"`
	LocalServicePort       int              `codec:"local_port,omitempty" json:",omitempty"`
	LocalServiceSocketPath string           `codec:"local_socket_path,omitempty" json:",omitempty"`
	Mode                   string           `codec:"mode,omitempty" json:",omitempty"`
	Config                 JSONObject       `codec:"config,omitempty" json:",omitempty"`
	Upstreams              []Upstream       `codec:"upstreams,omitempty" json:",omitempty"`
	MeshGateway            MeshGateway      `codec:"mesh_gateway"`
	Expose                 Expose           `codec:"expose"`
	TransparentProxy       TransparentProxy `codec:"transparent" json:",omitzero"`
}

// Upstream is a service to which a proxy forwards.
type Upstream struct {
	DestinationType      string      `codec:"type,omitempty"`
	DestinationNamespace string      `codec:"namespace,omitempty" json:",omitempty"`
	DestinationPartition string      `codec:"partition,omitempty" json:",omitempty"`
	DestinationPeer      string      `codec:"peer,omitempty" json:",omitempty"`
	DestinationName      string      `codec:"name"`
	Datacenter           string      `codec:"dc,omitempty"`
	LocalBindAddress     string      `codec:"bind_address,omitempty" json:",omitempty"`
	LocalBindPort        int         `codec:"bind_port,omitempty"`
	LocalBindSocketPath  string      `codec:"bind_socket_path,omitempty" json:",omitempty"`
	LocalBindSocketMode  string      `codec:"bind_socket_mode,omitempty" json:",omitempty"`
	Config               JSONObject  `codec:"config,omitempty"`
	MeshGateway          MeshGateway `codec:"mesh_gateway"`
	CentrallyConfigured  bool        `codec:"central,omitempty" json:",omitempty"`
}

// MeshGateway says how a proxy reaches other datacenters.
type MeshGateway struct {
	Mode string `codec:"mode,omitempty" json:",omitempty"`
}

// Expose lists the paths that a proxy serves outside the mesh.
type Expose struct {
	Checks bool         `codec:"checks,omitempty" json:",omitempty"`
	Paths  []ExposePath `codec:"paths,omitempty" json:",omitempty"`
}

// ExposePath is one such path.
type ExposePath struct {
	ListenerPort    int    `codec:"listener_port,omitempty" json:",omitempty"`
	Path            string `codec:"path,omitempty" json:",omitempty"`
	LocalPathPort   int    `codec:"local_port,omitempty" json:",omitempty"`
	Protocol        string `codec:"protocol,omitempty" json:",omitempty"`
	ParsedFromCheck bool   `codec:"from_check,omitempty"`
}

// TransparentProxy holds the settings of a proxy that intercepts traffic.
type TransparentProxy struct {
	OutboundListenerPort int  `codec:"outbound_port,omitempty" json:",omitempty"`
	DialedDirectly       bool `codec:"dialed_directly,omitempty" json:",omitempty"`
}

func (p *Proxy) isZero() bool { return p == nil || reflect.ValueOf(*p).IsZero() }

func (s *NodeService) validateProxy() error {
	if s.Kind == "" && s.Proxy != nil {
		return Errorf(Invalid, "service %q has Proxy settings but no Kind; set Kind to %q or drop them", s.ID, KindConnectProxy)
	}
	if err := s.Proxy.validateConfigs(); err != nil {
		return err
	}
	if s.Kind != KindConnectProxy {
		return nil
	}
	switch {
	case s.Proxy == nil || s.Proxy.DestinationServiceName == "":
		return Errorf(Invalid, "proxy %q needs Proxy.DestinationServiceName", s.ID)
	case s.Port == 0 && s.SocketPath == "":
		return Errorf(Invalid, "proxy %q needs a Port or a SocketPath", s.ID)
	case s.Connect.Native:
		return Errorf(Invalid, "proxy %q cannot also be Connect.Native", s.ID)
	}
	if err := ValidateName("Proxy.DestinationServiceName", s.Proxy.DestinationServiceName); err != nil {
		return err
	}
	for _, u := range s.Proxy.Upstreams {
		switch {
		case u.DestinationName == "":
			return Errorf(Invalid, "proxy %q has an upstream without a DestinationName", s.ID)
		case u.DestinationType != "" && u.DestinationType != "service" && u.DestinationType != "prepared_query":
			return Errorf(Invalid, `proxy %q: upstream %q has DestinationType %q; use "service" or "prepared_query"`,
				s.ID, u.DestinationName, u.DestinationType)
		case !isPortOrZero(u.LocalBindPort):
			return Errorf(Invalid, "proxy %q: upstream %q has port %d, outside 0 to 65535", s.ID, u.DestinationName, u.LocalBindPort)
		}
	}
	for _, p := range s.Proxy.Expose.Paths {
		if p.Path == "" || p.ListenerPort == 0 || !isPortOrZero(p.ListenerPort) {
			return Errorf(Invalid, "proxy %q: each exposed path needs a Path and a ListenerPort from 1 to 65535", s.ID)
		}
	}
	return nil
}

func (p *Proxy) validateConfigs() error {
	if p == nil {
		return nil
	}
	err := CheckJSONShape("Proxy.Config", []byte(p.Config))
	for _, u := range p.Upstreams {
		err = cmp.Or(err, CheckJSONShape("an upstream's Config", []byte(u.Config)))
	}
	return err
}

// JSONObject is an object that muster keeps, as compact JSON, and never reads.
type JSONObject string

// MarshalJSON implements json.Marshaler.
func (o JSONObject) MarshalJSON() ([]byte, error) {
	if o == "" {
		return []byte("null"), nil
	}
	return []byte(o), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *JSONObject) UnmarshalJSON(data []byte) error {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil {
		return err
	}
	switch text := compact.String(); {
	case text == "null" || text == "{}":
		*o = ""
	case text[0] != '{':
		return errors.New("a proxy's Config must be a JSON object")
	default:
		*o = JSONObject(text)
	}
	return nil
}
