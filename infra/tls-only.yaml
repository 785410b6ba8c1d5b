AWSTemplateFormatVersion: "2010-09-09"
Description: A bucket refuses every request that does not come over TLS.

Parameters:
  Bucket: {Type: String}

Resources:
  Policy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Bucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!Sub "arn:${AWS::Partition}:s3:::${Bucket}", !Sub "arn:${AWS::Partition}:s3:::${Bucket}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}
