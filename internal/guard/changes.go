package guard

import (
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"github.com/daytwo-dev/daytwo/api/daytwo/v1alpha1"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
	"github.com/daytwo-dev/daytwo/internal/model/mco/redact"
	"github.com/daytwo-dev/daytwo/internal/object/fielddiff"
	"github.com/daytwo-dev/daytwo/internal/object/safetext"
)

// maxSettings is the size of the largest file whose settings are compared.
const maxSettings = 64 << 10

// settingChanges compares the operating system's settings, and the files that KubeletConfigs and
// ContainerRuntimeConfigs become. Any other file may hold secrets that nothing marks as such, and more people may read
// a status than a config.
func settingChanges(from, target *mco.Config, differences []mco.Change) []v1alpha1.FieldChange {
	changes := fielddiff.Between(systemSettings(from), systemSettings(target), nil)
	for _, difference := range differences {
		name := difference.Name
		if difference.Kind != mco.KindFile ||
			name != mco.KubeletConf && !strings.HasPrefix(name, mco.CRIOConfDir+"/01-ctrcfg-") {
			continue
		}
		was, knewOld := fileSettings(from, name)
		is, knowsNew := fileSettings(target, name)
		if !knewOld || !knowsNew {
			continue
		}
		for _, change := range fielddiff.Between(was, is, nil) {
			change.Field = safetext.Truncate(safetext.Line(path.Base(name)), maxSubject) + ": " + change.Field
			changes = append(changes, change)
		}
	}
	return changes
}

func systemSettings(c *mco.Config) map[string]any {
	return decoded(map[string]any{
		"kernelArguments": c.KernelArguments, "extensions": c.Extensions, "kernelType": c.KernelType,
		"osImageURL": c.OSImageURL, "fips": c.FIPS,
	})
}

// fileSettings parses a config file. An absent file has no settings. known is false if it is private, too large or
// invalid.
func fileSettings(c *mco.Config, name string) (settings map[string]any, known bool) {
	file := c.File(name)
	if file == nil {
		return nil, true
	}
	data, err := mco.Contents(file)
	if err != nil || len(data) > maxSettings || redact.IsPrivate(file) {
		return nil, false
	}
	if name == mco.KubeletConf {
		err = yaml.Unmarshal(data, &settings)
	} else {
		err = toml.Unmarshal(data, &settings)
	}
	return decoded(settings), err == nil
}

// decoded returns fields with the types that JSON gives them, or nil if JSON cannot hold them.
func decoded(fields map[string]any) (plain map[string]any) {
	if text, err := json.Marshal(fields); err != nil || json.Unmarshal(text, &plain) != nil {
		return nil
	}
	return plain
}

// zoneChanges says how many Machines each zone of a pool has, and is to have.
func zoneChanges(status v1alpha1.WorkerPoolStatus) (changes []v1alpha1.FieldChange) {
	for _, zone := range status.Zones {
		if zone.Replicas != zone.DesiredReplicas {
			changes = append(changes, v1alpha1.FieldChange{
				Field: fmt.Sprintf("Machines in zone %s", zone.Name),
				Old:   strconv.Itoa(int(zone.Replicas)), New: strconv.Itoa(int(zone.DesiredReplicas)),
			})
		}
	}
	return fielddiff.Truncate(changes)
}
