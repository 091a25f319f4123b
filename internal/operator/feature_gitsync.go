package operator

import (
	"github.com/daytwo-dev/daytwo/internal/controller/feature"
	"github.com/daytwo-dev/daytwo/internal/controller/gitsync"
)

func gitSyncFeature() feature.Feature {
	settings := &gitsync.Settings{}
	return feature.Feature{
		Name:        "gitsync",
		Flags:       settings.AddFlags,
		Namespace:   settings.WatchedNamespace,
		Serve:       feature.Role{Setup: settings.Serve},
		Lead:        feature.Role{Setup: settings.Lead},
		Predecessor: settings.Predecessor,
	}
}
