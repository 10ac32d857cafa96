package autoscale

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// QueryURL returns what is called to ask a Prometheus server. An operator who allows only that keeps webhooks from its other routes.
func QueryURL(prometheus string) (string, error) { return url.JoinPath(prometheus, "api/v1/query") }

func askPrometheus(ctx context.Context, web *client, state *fsm.State, a *structs.Autoscale) signal {
	var answer queryAnswer
	address, err := QueryURL(a.Prometheus)
	if err == nil {
		err = web.post(ctx, state, address, "application/x-www-form-urlencoded", []byte(url.Values{"query": {a.Query}}.Encode()), &answer)
	}
	var value float64
	if err == nil {
		value, err = answer.value()
	}
	if err != nil {
		return signal{lacks: fmt.Sprintf("Prometheus at %s: %v", a.Prometheus, err)}
	}
	return signal{needs: value / float64(a.Target), says: fmt.Sprintf("the query gives %.6g, and the target is %d for each container", value, a.Target)}
}

// queryAnswer is that of an instant query.
type queryAnswer struct {
	Data struct {
		ResultType string
		Result     json.RawMessage
	}
}

func (a queryAnswer) value() (float64, error) {
	var (
		sample [2]any // a time, and the value as text
		vector []struct{ Value [2]any }
	)
	switch kind := a.Data.ResultType; {
	case kind == "scalar" && json.Unmarshal(a.Data.Result, &sample) == nil:
	case kind != "vector" || json.Unmarshal(a.Data.Result, &vector) != nil:
		return 0, errors.New("the query gives neither a number nor an instant vector; change it")
	case len(vector) == 0:
		return 0, errors.New("the query gives no series; if that means no load, end it with `or vector(0)`")
	case len(vector) > 1:
		return 0, fmt.Errorf("the query gives %d series; put it in sum()", len(vector))
	default:
		sample = vector[0].Value
	}
	value, err := strconv.ParseFloat(fmt.Sprint(sample[1]), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) || value < 0 {
		return 0, fmt.Errorf("the query gives %.20q, which is no load", fmt.Sprint(sample[1]))
	}
	return value, nil
}
