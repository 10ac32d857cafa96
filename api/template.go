package api

// Template describes each container of an application.
type Template struct {
	Command   []string
	Env       map[string]string `json:",omitempty"`
	Resources Resources
	// MilliCPULimit throttles, Processes counts threads too, and LogLimitBytes is for each of stdout and stderr.
	MilliCPULimit int64 `json:",omitempty"`
	Processes     int   `json:",omitempty"`
	LogLimitBytes int64 `json:",omitempty"`
	// DiskBytes, if set, is reserved for the container's own files, and is their limit.
	DiskBytes int64 `json:",omitempty"`
	// User is the account to run as, in place of the application's own uid.
	User   string  `json:",omitempty"`
	Ports  []Port  `json:",omitempty"`
	Checks []Check `json:",omitempty"`
	// EnvKV maps variables to the keys whose values they get. Keys are read when the template is applied.
	EnvKV     map[string]string `json:",omitempty"`
	Artifacts []Artifact        `json:",omitempty"`
	Files     []File            `json:",omitempty"`
	// With an Image, Command replaces the image's and follows its entry point, unless Entrypoint replaces that.
	Image      string   `json:",omitempty"`
	Entrypoint []string `json:",omitempty"`
	// ImageAuthKV is the key that holds USER:PASSWORD for the registry.
	ImageAuthKV string  `json:",omitempty"`
	Mounts      []Mount `json:",omitempty"`
	// ServicePort, Tags and Meta make up a fleet's entries in the catalog.
	ServicePort string            `json:",omitempty"`
	Tags        []string          `json:",omitempty"`
	Meta        map[string]string `json:",omitempty"`
	// ShutdownDelay separates leaving the catalog from SIGTERM, and Grace SIGTERM from SIGKILL.
	ShutdownDelay *Duration `json:",omitempty"`
	Grace         *Duration `json:",omitempty"`
	// SDK is "carrier" or "agones". The game opens its gates through either.
	SDK            string      `json:",omitempty"`
	ReadinessGates []string    `json:",omitempty"`
	DeletableGates []string    `json:",omitempty"`
	Health         *GameHealth `json:",omitempty"`
	// GameLabels, Counters and Lists are the data that each game server starts with.
	GameLabels map[string]string `json:",omitempty"`
	Counters   []Counter         `json:",omitempty"`
	Lists      []List            `json:",omitempty"`
	// ClaimTTL ends a claim that asks for no TTL of its own.
	ClaimTTL Duration `json:",omitempty"`
}

// GameHealth says how often a game must call Agones' Health.
type GameHealth struct {
	Disabled     bool      `json:",omitempty"`
	InitialDelay *Duration `json:",omitempty"`
	Period       Duration  `json:",omitempty"`
	// Failures is how many periods in a row may pass without a call.
	Failures int `json:",omitempty"`
}

// Counter declares a count from 0 to a capacity.
type Counter struct {
	Name     string
	Count    int64 `json:",omitempty"`
	Capacity int64
}

// List declares a list of distinct values.
type List struct {
	Name     string
	Values   []string `json:",omitempty"`
	Capacity int64
}

// Resources is an amount of CPU and memory.
type Resources struct {
	MilliCPU    int64
	MemoryBytes int64
}

// Port is a port that each container is given.
type Port struct {
	Name string
	// Protocol is "tcp" or "udp".
	Protocol string `json:",omitempty"`
	// Static asks for this number rather than any from the node's range.
	Static int `json:",omitempty"`
	// Count asks for that many numbers in a row. Wherever a port's number is given, it is the first.
	Count int `json:",omitempty"`
}

// Check probes a port: by GET of the path HTTP if that is set, else by a TCP connection.
type Check struct {
	Name     string
	Port     string   `json:",omitempty"`
	HTTP     string   `json:",omitempty"`
	Interval Duration `json:",omitempty"`
	Timeout  Duration `json:",omitempty"`
	// Failures is how many probes in a row must fail to make the container unready.
	Failures int `json:",omitempty"`
}

// Artifact is a download that each container finds in its home.
type Artifact struct {
	// Path is the file, or the directory into which an archive is unpacked.
	Path string
	URL  string
	// Checksum is "sha256:" and the download's hash.
	Checksum string
	// Format is "file", "tar" or "zip". By default it follows from the URL.
	Format string `json:",omitempty"`
}

// File is written to each container's home. It has the value of the key KV if that is set, and else Content.
type File struct {
	Path       string
	Content    string `json:",omitempty"`
	KV         string `json:",omitempty"`
	Executable bool   `json:",omitempty"`
}

// Mount shows a path of the node inside an image.
type Mount struct {
	Target, Source string
	ReadOnly       bool `json:",omitempty"`
	// Shared says whether other containers may write the source meanwhile. Left nil, a job's may and a fleet's may not.
	Shared *bool `json:",omitempty"`
}
