given: |
  /usr/lib/apt/apt-helper download-file http://files.lab.test/modules/key.asc /etc/apt/lab.asc
  echo '# deb [trusted=yes] http://files.lab.test/debian ./' >/etc/apt/sources.list
  apt-get -qq update
state: |
  show /etc/apt/sources.list /etc/apt/sources.list.d
  ls /etc/apt/keyrings
  ls /var/lib/apt/lists | grep Packages || true
cases:
  - name: adds a line and updates the lists
    task: {apt_repository: {repo: "deb  [signed-by=/etc/apt/lab.asc] http://files.lab.test/modules/apt ./"}}
  - name: removes it, and its file
    task: {apt_repository: {repo: "deb [signed-by=/etc/apt/lab.asc] http://files.lab.test/modules/apt ./", state: absent}}
  - name: brings a commented line into force
    task: {apt_repository: {repo: "deb [trusted=yes] http://files.lab.test/debian ./", update_cache: false}}
  - name: takes back a line that cannot be fetched
    given: apt-get -qq update
    task: {apt_repository: {repo: deb http://files.lab.test/none ./, update_cache_retries: 1}}
    expect: fails
    varies: [msg]
    shows: [Failed to update apt cache after 1 retries]
  - name: names the file and sets its mode
    task: {apt_repository: {repo: deb-src http://files.lab.test/none a b, filename: site, mode: "0600", update_cache: false}}
  - name: text that is no source
    given: rm /etc/apt/sources.list.d/site.list
    task: {apt_repository: {repo: rpm http://files.lab.test}}
    expect: fails
  - name: adds a paragraph with a key from a URL
    task: {deb822_repository: {name: Lab Site, uris: http://files.lab.test/modules/apt, suites: ./, signed_by: http://files.lab.test/modules/key.asc, by_hash: false}}
  - name: apt accepts that paragraph
    task: {apt: {update_cache: true, cache_valid_time: 60}}
    given: touch -d yesterday /var/lib/apt/lists
    varies: [cache_update_time]
  - name: changes its mode
    task: {deb822_repository: {name: Lab Site, uris: http://files.lab.test/modules/apt, suites: ./, signed_by: http://files.lab.test/modules/key.asc, by_hash: false, mode: "0640"}}
  - name: holds the key itself
    task: {deb822_repository: {name: Lab Site, types: [deb, deb-src], uris: http://files.lab.test/none, suites: a, components: [b, c], enabled: false, signed_by: "-----BEGIN\n\ndata\n-----END\n"}}
  - name: removes the paragraph and its key
    task: {deb822_repository: {name: Lab Site, state: absent}}
  - name: changes the file that ansible-core 2.21 wrote, and adds no second
    given: touch /etc/apt/sources.list.d/My_Repo.sources
    task: {deb822_repository: {name: My_Repo, uris: http://files.lab.test/none, suites: ./, enabled: false, include: [a, b]}}
    state: cd /etc/apt/sources.list.d; echo files $(ls | grep -i ^my) end; cat My_Repo.sources
    no_twin: ansible-core 2.18 knows only the older name, and no `include`
    shows: [files My_Repo.sources end, "Include: a b"]
  - name: removes that file
    task: {deb822_repository: {name: My_Repo, state: absent}}
    state: echo files $(ls /etc/apt/sources.list.d | grep -i ^my) end
    no_twin: ansible-core 2.18 knows only the older name
    shows: [files end]
