# The configuration is at the top level. nbdev writes nbdev.yml from settings.ini.
project: {type: website, resources: [fonts/*]}
metadata-files: [nbdev.yml, ../_quarto.yml]
