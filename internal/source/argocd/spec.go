package argocd

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/types"
)

// applicationSpec has the fields of an Application that decide what it delivers.
type applicationSpec struct {
	Project        string      `json:"project"`
	Destination    destination `json:"destination"`
	Source         *source     `json:"source"`
	Sources        []source    `json:"sources"`
	SourceHydrator struct {
		DrySource *source `json:"drySource"`
	} `json:"sourceHydrator"`
	SyncPolicy        syncPolicy   `json:"syncPolicy"`
	IgnoreDifferences []ignoreRule `json:"ignoreDifferences"`
}

type destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type source struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`
	Chart          string `json:"chart"`
	Ref            string `json:"ref"`
	// Name does not affect rendering. A placeholder in it marks the source as unknown.
	Name string `json:"name"`
	settings
}

// settings say how a source's files become objects. A block that is empty counts as absent.
type settings struct {
	Helm      helmSettings      `json:"helm,omitzero"`
	Kustomize kustomizeSettings `json:"kustomize,omitzero"`
	Directory directorySettings `json:"directory,omitzero"`
	Plugin    pluginSettings    `json:"plugin,omitzero"`
}

type helmSettings struct {
	Version                 string          `json:"version,omitempty"`
	ReleaseName             string          `json:"releaseName,omitempty"`
	Namespace               string          `json:"namespace,omitempty"`
	ValueFiles              []string        `json:"valueFiles,omitempty"`
	IgnoreMissingValueFiles bool            `json:"ignoreMissingValueFiles,omitempty"`
	Values                  string          `json:"values,omitempty"`
	ValuesObject            json.RawMessage `json:"valuesObject,omitempty"`
	Parameters              []helmParameter `json:"parameters,omitempty"`
	FileParameters          []fileParameter `json:"fileParameters,omitempty"`
	SkipCRDs                bool            `json:"skipCrds,omitempty"`
	SkipTests               bool            `json:"skipTests,omitempty"`
	SkipSchemaValidation    bool            `json:"skipSchemaValidation,omitempty"`
	KubeVersion             string          `json:"kubeVersion,omitempty"`
	APIVersions             []string        `json:"apiVersions,omitempty"`
}

type helmParameter struct {
	variable
	ForceString bool `json:"forceString"`
}

type fileParameter struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type kustomizeSettings struct {
	Version                   string            `json:"version,omitempty"`
	Namespace                 string            `json:"namespace,omitempty"`
	NamePrefix                string            `json:"namePrefix,omitempty"`
	NameSuffix                string            `json:"nameSuffix,omitempty"`
	Images                    []string          `json:"images,omitempty"`
	Replicas                  []replicas        `json:"replicas,omitempty"`
	CommonLabels              map[string]string `json:"commonLabels,omitempty"`
	LabelWithoutSelector      bool              `json:"labelWithoutSelector,omitempty"`
	LabelIncludeTemplates     bool              `json:"labelIncludeTemplates,omitempty"`
	CommonAnnotations         map[string]string `json:"commonAnnotations,omitempty"`
	CommonAnnotationsEnvsubst bool              `json:"commonAnnotationsEnvsubst,omitempty"`
	Patches                   []types.Patch     `json:"patches,omitempty"`
	Components                []string          `json:"components,omitempty"`
	IgnoreMissingComponents   bool              `json:"ignoreMissingComponents,omitempty"`
}

type replicas struct {
	Name  string             `json:"name"`
	Count intstr.IntOrString `json:"count"`
}

type directorySettings struct {
	Recurse bool            `json:"recurse,omitempty"`
	Include string          `json:"include,omitempty"`
	Exclude string          `json:"exclude,omitempty"`
	Jsonnet jsonnetSettings `json:"jsonnet,omitzero"`
}

type jsonnetSettings struct {
	ExtVars []jsonnetVariable `json:"extVars,omitempty"`
	TLAs    []jsonnetVariable `json:"tlas,omitempty"`
	Libs    []string          `json:"libs,omitempty"`
}

func (s jsonnetSettings) IsZero() bool { return len(s.ExtVars)+len(s.TLAs)+len(s.Libs) == 0 }

type jsonnetVariable struct {
	variable
	Code bool `json:"code"`
}

type pluginSettings struct {
	Name       string            `json:"name,omitempty"`
	Env        []variable        `json:"env,omitempty"`
	Parameters []pluginParameter `json:"parameters,omitempty"`
}

type pluginParameter struct {
	Name   string            `json:"name"`
	String string            `json:"string"`
	Array  []string          `json:"array"`
	Map    map[string]string `json:"map"`
}

type syncPolicy struct {
	Automated *struct {
		Enabled    *bool `json:"enabled"`
		Prune      bool  `json:"prune"`
		AllowEmpty bool  `json:"allowEmpty"`
	} `json:"automated"`
	SyncOptions []string `json:"syncOptions"`
}

// isSet reports whether a block of settings has any field set.
func isSet[T helmSettings | kustomizeSettings | directorySettings | pluginSettings](block T) bool {
	text, _ := json.Marshal(block)
	return string(text) != "{}"
}
