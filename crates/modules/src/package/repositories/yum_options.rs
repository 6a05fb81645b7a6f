//! The settings of one repository in a `.repo` file.

use serde::{Deserialize, Serialize};

/// Each is written under its own name, but for `description`.
#[derive(Deserialize, Serialize)]
pub struct Options {
    /// The repository's readable name. Required unless it is to be removed.
    #[serde(rename(serialize = "name"))]
    description: Option<String>,
    /// Its addresses. One of this, `mirrorlist` and `metalink` is required.
    baseurl: Option<Vec<String>>,
    /// The address of a list of mirrors.
    mirrorlist: Option<String>,
    /// The address of a metalink.
    metalink: Option<String>,
    /// Whether dnf uses it.
    enabled: Option<bool>,
    /// Whether its packages must be signed.
    gpgcheck: Option<bool>,
    /// Whether its metadata must be signed.
    repo_gpgcheck: Option<bool>,
    /// The addresses of its keys.
    gpgkey: Option<Vec<String>>,
    /// Packages to leave out.
    #[serde(alias = "excludepkgs")]
    exclude: Option<Vec<String>>,
    /// The only packages to take.
    includepkgs: Option<Vec<String>>,
    /// Its rank against others; the lowest wins.
    priority: Option<String>,
    /// How dear it is to fetch from, among those of one priority.
    cost: Option<String>,
    /// Go on without it when it cannot be reached.
    skip_if_unavailable: Option<bool>,
    /// Offer its packages even where a module would hide them.
    module_hotfixes: Option<bool>,
    /// Whether its package groups are used.
    enablegroups: Option<bool>,
    /// Whether to take part in its count of systems.
    countme: Option<bool>,
    /// How long its metadata is kept.
    metadata_expire: Option<String>,
    /// The user for HTTP authentication.
    username: Option<String>,
    /// That user's password. It is masked in diffs.
    password: Option<String>,
    /// The proxy's address.
    proxy: Option<String>,
    /// The user at the proxy.
    proxy_username: Option<String>,
    /// That user's password. It is masked in diffs.
    proxy_password: Option<String>,
    /// Whether to check its certificate.
    #[serde(alias = "validate_certs")]
    sslverify: Option<bool>,
    /// The authority to check it with.
    #[serde(alias = "ca_cert")]
    sslcacert: Option<String>,
    /// The client's certificate.
    #[serde(alias = "client_cert")]
    sslclientcert: Option<String>,
    /// The client's key.
    #[serde(alias = "client_key")]
    sslclientkey: Option<String>,
    /// `4`, `6` or `whatever`.
    ip_resolve: Option<String>,
    /// Seconds to wait for a connection.
    timeout: Option<String>,
    /// How many times to try a download.
    retries: Option<String>,
    /// The bytes a second that `throttle` is a share of.
    bandwidth: Option<String>,
    /// The highest download rate.
    throttle: Option<String>,
    /// The largest share of a package that a delta may be.
    deltarpm_percentage: Option<String>,
    /// For the plug-in that reads from Amazon S3.
    s3_enabled: Option<bool>,
    /// For yum 3, like those that follow. dnf does not read them.
    #[serde(rename = "async")]
    in_parallel: Option<bool>,
    /// For yum 3.
    deltarpm_metadata_percentage: Option<String>,
    /// For yum 3.
    failovermethod: Option<String>,
    /// For yum 3.
    gpgcakey: Option<String>,
    /// For yum 3.
    http_caching: Option<String>,
    /// For yum 3.
    include: Option<String>,
    /// For yum 3.
    keepalive: Option<bool>,
    /// For yum 3.
    keepcache: Option<String>,
    /// For yum 3.
    metadata_expire_filter: Option<String>,
    /// For yum 3.
    mirrorlist_expire: Option<String>,
    /// For yum 3.
    protect: Option<bool>,
    /// For yum 3.
    ssl_check_cert_permissions: Option<bool>,
    /// For yum 3.
    ui_repoid_vars: Option<String>,
}
