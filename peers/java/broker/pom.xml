<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>com.example.commitlab</groupId>
    <artifactId>peers</artifactId>
    <version>1</version>
  </parent>
  <artifactId>broker</artifactId>

  <properties>
    <store.version>5.3.3</store.version>
    <driver.class>commitlab.rocketmq.BrokerMain</driver.class>
  </properties>

  <dependencies>
    <!-- Named first, so that it brings the libraries which the drivers leave out. -->
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-common</artifactId>
      <version>${store.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-broker</artifactId>
      <version>${store.version}</version>
    </dependency>
    <dependency>
      <groupId>com.example.commitlab</groupId>
      <artifactId>rocketmq-5.3.3</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <configuration>
          <filters combine.children="append">
            <filter>
              <artifact>*:*</artifact>
              <excludes>
                <!-- These would send the logs to files in the user's home folder. -->
                <exclude>*logback*.xml</exclude>
                <!-- A library's signature does not hold for the merged jar. -->
                <exclude>META-INF/*.SF</exclude>
              </excludes>
            </filter>
          </filters>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
