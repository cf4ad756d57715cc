# A site's service, on the same machine as its broker. Replace the station with your own:
# `streamnb init history.csv` drafts one.
mqtt:
  port: 1883
  username: streamnb
  password_file: password
metrics:
  port: 8377
state_dir: /var/lib/streamnb
stations:
  north-dam:
    sensors:
      water_level: {unit: m}
      temperature: {unit: degC}
      seepage_pressure: {unit: kPa, explained_by: [water_level, temperature], limits: {high: 420}}
