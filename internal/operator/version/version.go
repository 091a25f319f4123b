// Package version reports which release of daytwo is running.
package version

import (
	"runtime/debug"
	"strings"
)

// stamp is set by the linker in release builds.
var stamp string

// String returns the release without a leading "v": the linker's stamp, else
// the module version that `go install` recorded, else "0.0.0-dev".
func String() string {
	v := stamp
	if info, ok := debug.ReadBuildInfo(); v == "" && ok && info.Main.Version != "(devel)" {
		v = info.Main.Version
	}
	if v == "" {
		return "0.0.0-dev"
	}
	return strings.TrimPrefix(v, "v")
}
