package structs

// Version is this build's. A release sets it with the linker's -X.
var Version = "0.1.0-dev"
