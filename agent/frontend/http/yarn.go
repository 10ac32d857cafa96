package httpapi

import (
	"net/http"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/rest"
)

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
