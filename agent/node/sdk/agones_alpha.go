package sdk

import (
	"context"
	"net/http"

	"github.com/muster-cluster/muster/rpc/agonesalpha"
	"github.com/muster-cluster/muster/structs"
)

// playerList is the list that player tracking works on. Until it is declared, or given a capacity, it has no room.
const playerList = "players"

// alpha is Agones' player tracking.
type alpha struct {
	agonesalpha.UnimplementedSDKServer
}

func (a alpha) addRoutes(mux *http.ServeMux) {
	mux.Handle("POST /alpha/player/connect", route(fieldNames, a.PlayerConnect))
	mux.Handle("POST /alpha/player/disconnect", route(fieldNames, a.PlayerDisconnect))
	mux.Handle("PUT /alpha/player/capacity", route(fieldNames, a.SetPlayerCapacity))
	mux.Handle("GET /alpha/player/capacity", route(fieldNames, a.GetPlayerCapacity))
	mux.Handle("GET /alpha/player/count", route(fieldNames, a.GetPlayerCount))
	mux.Handle("GET /alpha/player/connected", route(fieldNames, a.GetConnectedPlayers))
	mux.Handle("GET /alpha/player/connected/{id}", routeWith(fieldNames, func(r *http.Request, _ []byte, in *agonesalpha.PlayerID) (*agonesalpha.Bool, error) {
		in.PlayerID = r.PathValue("id")
		return a.IsPlayerConnected(r.Context(), in)
	}))
}

func (alpha) PlayerConnect(ctx context.Context, in *agonesalpha.PlayerID) (*agonesalpha.Bool, error) {
	before, err := updatePlayers(ctx, structs.ListAction{Add: []string{in.PlayerID}})
	return &agonesalpha.Bool{Bool: !before.Contains(in.PlayerID)}, err
}

func (alpha) PlayerDisconnect(ctx context.Context, in *agonesalpha.PlayerID) (*agonesalpha.Bool, error) {
	before, err := updatePlayers(ctx, structs.ListAction{Remove: []string{in.PlayerID}})
	return &agonesalpha.Bool{Bool: before.Contains(in.PlayerID)}, err
}

func (alpha) SetPlayerCapacity(ctx context.Context, in *agonesalpha.Count) (*agonesalpha.Empty, error) {
	_, err := updatePlayers(ctx, structs.ListAction{Capacity: &in.Count})
	return &agonesalpha.Empty{}, err
}

func (alpha) GetPlayerCapacity(ctx context.Context, _ *agonesalpha.Empty) (*agonesalpha.Count, error) {
	return &agonesalpha.Count{Count: players(ctx).Capacity}, nil
}

func (alpha) GetPlayerCount(ctx context.Context, _ *agonesalpha.Empty) (*agonesalpha.Count, error) {
	return &agonesalpha.Count{Count: int64(len(players(ctx).Values))}, nil
}

func (alpha) IsPlayerConnected(ctx context.Context, in *agonesalpha.PlayerID) (*agonesalpha.Bool, error) {
	return &agonesalpha.Bool{Bool: players(ctx).Contains(in.PlayerID)}, nil
}

func (alpha) GetConnectedPlayers(ctx context.Context, _ *agonesalpha.Empty) (*agonesalpha.PlayerIDList, error) {
	return &agonesalpha.PlayerIDList{List: players(ctx).Values}, nil
}

func players(ctx context.Context) structs.GameList { return current(ctx).Lists[playerList] }

func updatePlayers(ctx context.Context, action structs.ListAction) (before structs.GameList, err error) {
	err = update(ctx, func(g *structs.GameServer, _ structs.Time) error {
		g.DeclareList(playerList)
		before = g.Lists[playerList]
		return g.UpdateList(playerList, action)
	})
	return before, err
}
