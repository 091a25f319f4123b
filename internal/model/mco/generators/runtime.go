package generators

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

const storageConf = "/etc/containers/storage.conf"

type runtimeSettings struct {
	PidsLimit                *int64
	LogLevel, DefaultRuntime string
	// Older releases store a zero for each size that is not set.
	LogSizeMax, OverlaySize resource.Quantity

	AdditionalLayerStores, AdditionalImageStores, AdditionalArtifactStores []struct{ Path string }
}

func (m *model) runtimeSettings(object *unstructured.Unstructured) runtimeSettings {
	return specOf[struct{ ContainerRuntimeConfig runtimeSettings }](m, object).ContainerRuntimeConfig
}

// containerRuntime models ContainerRuntimeConfigs, which write a file for each setting and so do combine.
func (m *model) containerRuntime() {
	m.numbered(numberedKind{
		kind: "ContainerRuntimeConfig", stem: "containerruntime", refusal: m.runtimeRefusal, fill: m.fillRuntime,
	})
}

func (m *model) fillRuntime(object *unstructured.Unstructured, _ string, d *draft) {
	s := m.runtimeSettings(object)
	dropin := func(set bool, name, text string) {
		if set {
			d.files[mco.CRIOConfDir+"/01-ctrcfg-"+name] = file{text: text}
		}
	}
	dropin(s.LogLevel != "", "logLevel", predict(s.LogLevel))
	dropin(s.PidsLimit != nil, "pidsLimit", predict(s.PidsLimit))
	dropin(!s.LogSizeMax.IsZero(), "logSizeMax", predict(s.LogSizeMax.Value()))
	dropin(len(s.AdditionalArtifactStores) > 0, "additionalArtifactStores", predict(s.AdditionalArtifactStores))
	// This one needs real contents, as the render checks the default runtime.
	dropin(s.DefaultRuntime != "", "defaultRuntime",
		predict(s.DefaultRuntime)+fmt.Sprintf("[crio.runtime]\ndefault_runtime = %q\n", s.DefaultRuntime))
	if !s.OverlaySize.IsZero() || len(s.AdditionalLayerStores)+len(s.AdditionalImageStores) > 0 {
		d.files[storageConf] = file{
			text: predict(s.OverlaySize.String(), s.AdditionalLayerStores, s.AdditionalImageStores),
		}
	}
}

var storePath = regexp.MustCompile(`^(/[\w.-]+)+/?$`)

func (m *model) runtimeRefusal(object *unstructured.Unstructured, _ []*mcfgv1.MachineConfigPool) string {
	const fewestPids, smallestLog = 20, 8192
	s := m.runtimeSettings(object)
	switch pids := ptr.Deref(s.PidsLimit, 0); {
	case pids != 0 && pids < fewestPids:
		return fmt.Sprintf("pidsLimit must be %d or more", fewestPids)
	case s.LogSizeMax.Sign() > 0 && s.LogSizeMax.Value() <= smallestLog:
		return "logSizeMax must be more than 8Ki"
	case s.OverlaySize.Sign() < 0:
		return "overlaySize may not be negative"
	}
	for _, store := range slices.Concat(s.AdditionalLayerStores, s.AdditionalImageStores, s.AdditionalArtifactStores) {
		if !storePath.MatchString(store.Path) {
			return fmt.Sprintf("the store %q must be an absolute path of letters, digits, dots, dashes and underscores",
				store.Path)
		}
	}
	if err := cmp.Or(
		oneOf("logLevel", s.LogLevel, "fatal", "panic", "error", "warn", "info", "debug", "trace"),
		oneOf("defaultRuntime", s.DefaultRuntime, "crun", "runc"),
	); err != nil {
		return err.Error()
	}
	return ""
}
