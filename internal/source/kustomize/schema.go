package kustomize

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"sync"

	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/daytwo-dev/daytwo/internal/object"
	"github.com/daytwo-dev/daytwo/internal/source/manifest"
	"github.com/daytwo-dev/daytwo/internal/source/tree"
)

// schemaUse is what a build needs of the OpenAPI schema, which kustomize keeps in package variables.
type schemaUse struct {
	// custom takes the place of the built-in schema for the whole build. from is its file.
	custom []byte
	from   string
	// parsed is set if the build may look into the schema, as a strategic merge does. Parsing it takes long.
	parsed bool
	// changes is set if kustomize switches schemas during the build, which must then run alone.
	changes bool
}

// installed is the state of kustomize's schema variables. kustomize reads them without a lock and parses on first use,
// so builds run concurrently only if the schema is already parsed, or if none of them will parse it.
var installed struct {
	// turn is held from reading use until users is locked.
	turn  sync.Mutex
	users sync.RWMutex
	use   schemaUse
}

func (have schemaUse) satisfies(want schemaUse) bool {
	return !have.changes && bytes.Equal(have.custom, want.custom) && (have.parsed || !want.parsed)
}

// WithSchema calls run with kustomize's built-in schema installed. Outside a build, every kustomize merge or schema
// lookup must run inside it. run must not start a build.
func WithSchema(run func() error) error { return withSchema(schemaUse{parsed: true}, run) }

// withSchema calls run with the wanted schema installed. run must not call withSchema again.
func withSchema(want schemaUse, run func() error) error {
	installed.turn.Lock()
	if want.changes || !installed.use.satisfies(want) {
		installed.users.Lock()
		err := install(want)
		if err == nil && want.changes {
			err = recovered(run)
		}
		installed.users.Unlock()
		if err != nil || want.changes {
			installed.turn.Unlock()
			return err
		}
	}
	installed.users.RLock()
	defer installed.users.RUnlock()
	installed.turn.Unlock()
	return recovered(run)
}

func install(want schemaUse) error {
	openapi.ResetOpenAPI()
	installed.use = schemaUse{changes: true}
	if want.changes {
		return nil
	}
	err := recovered(func() error {
		err := openapi.SetSchema(nil, want.custom, true)
		if want.parsed {
			openapi.Schema()
		}
		return err
	})
	if err != nil {
		return &object.Error{File: want.from, Err: errors.New(withoutValues(err.Error()))}
	}
	installed.use = want
	return nil
}

// recovered converts a panic into an error, as kustomize panics on some malformed patches and schemas.
func recovered(run func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	return run()
}

// loadSchema reads the openapi field. kustomize uses the first schema that it finds for the rest of the build.
func (k *layer) loadSchema() error {
	at, fields := k.at("openapi", -1), maps.Clone(k.kust.OpenAPI)
	k.kust.OpenAPI = nil
	entry, hasFile := fields["path"]
	_, hasVersion := fields["version"]
	var file *document
	if hasFile {
		// Hide the schema from visit: it mentions every kind but yields no object.
		visit := k.visit
		k.visit = func([]byte) {}
		var err error
		file, err = k.read(at, entry)
		k.visit = visit
		if part, unseen := tree.AsUnseen(err); unseen {
			k.scope.addUnseenEdit(at, part, everything)
			return nil
		}
		if err != nil || k.scanning() {
			return err
		}
		if err := manifest.CheckCost(k.t, file.name, file.data); err != nil {
			return locateError(err, file)
		}
	}
	switch {
	case !hasFile && !hasVersion, k.schema.custom != nil:
	case !hasVersion && len(k.objects) == 0 && !k.schema.changes && len(file.data) > 0:
		k.schema = schemaUse{custom: file.data, from: file.name, parsed: true}
	default:
		if k.schema.changes, k.kust.OpenAPI = true, fields; hasFile {
			fields["path"] = k.stage.add(file, nil)
		}
	}
	if hasFile && k.schemaDigest == "" {
		k.schemaDigest = object.Digest(file.data)
	}
	return nil
}
