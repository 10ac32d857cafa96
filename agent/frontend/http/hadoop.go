package httpapi

import (
	"net/http"
	"net/netip"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/rest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(route{"PUT /v1/hadoop/config", byServers, makeHadoopConfig})

// hadoopConfig is a HADOOP_CONF_DIR. Token describes the one among its files, if there is one.
type hadoopConfig struct {
	Files map[string][]byte
	Token *hadoopToken `json:",omitempty"`
}

type hadoopToken struct {
	AccessorID, User string
	ExpirationTime   structs.Time
}

func makeHadoopConfig(c *call) error {
	if c.refuseBody(); c.err != nil {
		return c.err
	}
	// It shows that the caller has a right to work, and that there is a leader to list the servers.
	if _, err := rpc.Sizes.Call(c.ctx, c.Client, &structs.None{}); err != nil {
		return err
	} else if !c.Agent.Hadoop {
		return structs.Errorf(structs.Disabled, "agent %s does not serve Hadoop's protocols; start it, the servers and the workers with -hadoop", c.Agent.NodeName)
	}
	status, err := rpc.ServerStatus.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	var site siteconfig.Site
	for _, peer := range status.Peers {
		address, _ := netip.ParseAddrPort(peer.Address) // Files refuses what is not one
		site.Servers = append(site.Servers, siteconfig.Server{
			IPC: netip.AddrPortFrom(address.Addr(), hadoop.ManagerPort), HTTP: netip.AddrPortFrom(address.Addr(), uint16(c.Agent.Ports.HTTP)),
		})
	}
	var config hadoopConfig
	if c.Agent.Keyed() {
		made, err := rpc.Delegate.Call(c.ctx, c.Client, &wire.Delegating{})
		if err != nil {
			return err
		}
		config.Token = &hadoopToken{AccessorID: made.AccessorID, User: made.User, ExpirationTime: made.ExpirationTime}
		if site.Token, err = hadoop.DelegationToken(made); err != nil {
			return err
		}
	}
	if config.Files, err = site.Files(); err != nil {
		return err
	}
	return answer(c, config)
}

var _ = declare(yarnRoutes()...)

func yarnRoutes() (routes []route) {
	for pattern, handler := range rest.Routes {
		routes = append(routes, route{pattern + "?user.name", byServers, func(c *call) error {
			request := rest.Request{Client: c.Client, Base: "http://" + c.r.Host, ID: c.path("id"), Query: c.query}
			if c.r.Method != http.MethodGet {
				request.Body = c.jsonBody(maxJSONBytes)
			}
			if c.r.TLS != nil {
				request.Base = "https://" + c.r.Host
			}
			if c.err == nil {
				handler.Serve(c.ctx, c.w, request)
			}
			return c.err
		}})
	}
	return routes
}
